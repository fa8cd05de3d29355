"""How long reading and splitting documents take, at a usual size and at ten times that.

python -m benchmarks.documents
"""

import random

import pypdfium2

from benchmarks.measuring import hardware, seconds
from ntsumm.text.documents import document_text
from ntsumm.text.render import write
from ntsumm.text.structure import model_text, read_tokens, split
from tests.test_documents import MAKERS, PROSE, as_pdf

# About ten pages.
USUAL_PARAGRAPHS = 100
A4 = (595, 842)


def document(paragraphs: int) -> list[tuple[str, str]]:
    """Paragraphs of 60 words that all differ, with a heading before every fifth."""
    rng, words = random.Random(0), [word for word in PROSE.lower().split() if word.isalpha()]

    def phrase(length: int) -> str:
        return " ".join(rng.choices(words, k=length)).capitalize()

    parts = []
    for i in range(paragraphs):
        parts += [("h2", phrase(4))] * (i % 5 == 0) + [("p", " ".join(f"{phrase(20)}." for _ in range(3)))]
    return parts


def saved(parts: list[tuple[str, str]], format: str) -> bytes:
    made = as_pdf(parts, A4) if format == "pdf" else MAKERS[format](parts)
    return made.encode() if isinstance(made, str) else made


def read(data: bytes, format: str) -> str:
    return document_text(data, format, "benchmark", bytes.decode)


def bare_text(data: bytes) -> list[str]:
    with pypdfium2.PdfDocument(data) as pdf:
        return [page.get_textpage().get_text_range() for page in pdf]


def report(name: str, work, inputs, repeats: int = 3) -> None:
    work(inputs[0])  # Imports its library.
    usual, large = (1000 * seconds(lambda given=given: work(given), repeats) for given in inputs)
    print(f"| {name} | {usual:.2f} | {large:.2f} | {large / usual:.1f} |")


def main() -> None:
    print(f"{hardware()}\n\n| Milliseconds | 6,000 words | 60,000 words | Ratio |\n|---|--:|--:|--:|")
    documents = [document(USUAL_PARAGRAPHS), document(10 * USUAL_PARAGRAPHS)]
    for format in sorted(MAKERS.keys() - {"text"}):
        report(
            f"Reading {format}",
            lambda data, format=format: read(data, format),
            [saved(d, format) for d in documents],
        )
    texts = ["\n\n".join(text for _, text in parts) for parts in documents]
    report("Splitting", lambda text: list(split(text)), texts)
    report("Splitting wrapped text", lambda text: list(split(text)), list(map(MAKERS["text"], documents)))
    report("Cleaning for a corpus", model_text, texts)
    report("The first 400 tokens", lambda text: read_tokens(text, 400), texts, 201)

    reading = read_tokens(texts[0], 400)
    words = [token.word for token in reading.tokens[5:35] + reading.tokens[68:100]]
    writing = 1000 * seconds(lambda: write(words, reading, str), 201)
    print(f"\nWriting a summary of {len(words)} tokens: {writing:.2f} ms")
    pdf = saved(document(16 * USUAL_PARAGRAPHS), "pdf")
    ours, bare = seconds(lambda: read(pdf, "pdf"), 5), seconds(lambda: bare_text(pdf), 5)
    print(
        f"A PDF of {len(bare_text(pdf))} pages: {ours:.2f} s, {ours / bare:.2f} times pypdfium2's bare text"
    )


if __name__ == "__main__":
    main()
