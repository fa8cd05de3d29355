"""Which articles a run was trained on, as far as its prepared corpora can tell."""

from collections.abc import Iterator, Sequence

import numpy as np

from ntsumm.data.corpus import TOKEN_TYPE, Corpus, is_prepared
from ntsumm.data.lexicon import Lexicon
from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.runs import remote
from ntsumm.runs.bundled import is_shipped
from ntsumm.runs.folder import Run
from ntsumm.storage import Location
from ntsumm.text.structure import model_text
from ntsumm.text.tokens import normalize


def trained_on(run: Location, articles: Sequence[str]) -> set[int]:
    """The places of the articles that a run, or one that it started from, had in its training split."""
    return {place for corpus in _corpora(run) for place in _in_training(corpus, articles)}


def _corpora(name: Location) -> Iterator[Corpus]:
    run, visited = Run.open(name), set()
    while not (is_shipped(name) or str(name) in visited):
        visited.add(str(name))
        try:
            place = remote.fetch(run.corpus or f"{str(name).rstrip('/')}/corpus")
            if is_prepared(place) and (corpus := Corpus(place)).manifest["digest"] == run.data_digest:
                yield corpus
            else:
                say(f"the corpus that {name} was trained on is not at hand, so its articles are not left out")
            if run.init_from is None:
                return
            name, run = run.init_from, Run.open(run.init_from)
        except UserError as error:
            say(f"some articles that {name} was trained on may be scored: {error}")
            return


def _in_training(corpus: Corpus, articles: Sequence[str]) -> Iterator[int]:
    """Articles are compared by their words, so case and spacing hide none."""
    lexicon = Lexicon()
    forms = list(
        map(lexicon.encode, articles if corpus.manifest["format"] == 1 else map(model_text, articles))
    )
    numbers = {normalize(spelling): number for number, spelling in enumerate(corpus.spellings)}
    number_of_form = np.array([numbers.get(normalize(form), -1) for form in lexicon.forms], TOKEN_TYPE)
    texts = [number_of_form[article].tobytes() for article in forms]
    as_long = corpus.train[np.isin(corpus.article_lengths[corpus.train], list(map(len, forms)))]
    found = set(texts).intersection(corpus.article(pair).tobytes() for pair in as_long)
    return (place for place, text in enumerate(texts) if text in found)
