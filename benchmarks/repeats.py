"""Why a model repeats itself: what its traces show at each repeated trigram, with blocking off.

python -m benchmarks.repeats --data DATA --run RUN [--checkpoint before-rl] [--articles 100]
"""

import argparse
import json
from collections.abc import Iterator

import numpy as np

import ntsumm
from ntsumm.data.readers import Columns
from ntsumm.inspection.trace import Trace
from ntsumm.runs.corpora import open_texts


def repeats(trace: Trace) -> Iterator[dict[str, float]]:
    """For the last token of each trigram that the summary already has."""
    words, first = [token.word for token in trace.summary_tokens], {}
    places_T = trace.attention_TxS.argmax(1)
    for t in range(2, len(words)):
        if (before := first.setdefault(tuple(words[t - 2 : t + 1]), t)) < t:
            place, is_copied = places_T[before], trace.copied_T[t] > 0.5
            yield {
                "generated": not is_copied,
                "copied_from_elsewhere": is_copied and places_T[t] != place,
                "copied_from_the_same_place": is_copied and places_T[t] == place,
                "attention_there_at_first": trace.attention_TxS[before, place],
                "attention_there_again": trace.attention_TxS[t, place],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", required=True, help="with a validation split")
    parser.add_argument("--run", required=True)
    parser.add_argument("--checkpoint", default="best")
    parser.add_argument("--articles", type=int, default=100)
    options = parser.parse_args()
    model = ntsumm.load(options.run, options.checkpoint, {"decode.block_ngrams": 0})
    documents = list(open_texts(options.data, Columns()).read("validation"))
    documents = documents[:: max(1, len(documents) // options.articles)][: options.articles]
    found = [repeat for document in documents for repeat in repeats(model.trace(document.article))]
    means = {name: round(float(np.mean([x[name] for x in found])), 2) for name in (found[0] if found else ())}
    print(json.dumps({"repeats_a_summary": len(found) / len(documents)} | means))


if __name__ == "__main__":
    main()
