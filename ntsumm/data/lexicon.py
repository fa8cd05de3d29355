"""Number the words of a corpus as it streams past, and count them."""

import zlib
from array import array

import numpy as np

from ntsumm.text.tokens import TOKEN, normalize

MAX_CACHED_CHUNKS = 1_000_000
MAX_CACHED_CHARS = 40


class Lexicon(dict[str, bytes]):
    """A *form* is a token as written ("The"), and a *word* is what the model sees ("the").

    As a dictionary, it caches the forms of each run of text between spaces, so that the tokenizer's
    pattern only meets a small part of the corpus.
    """

    def __init__(self) -> None:
        self.forms: dict[str, int] = {}
        self.words: dict[str, int] = {}
        self.word_of_form = array("i")
        self.checksum_of_form = array("I")

    def __missing__(self, chunk: str) -> bytes:
        encoded = array("i", map(self.number, TOKEN.findall(chunk))).tobytes()
        if len(self) >= MAX_CACHED_CHUNKS:
            self.clear()
        if len(chunk) <= MAX_CACHED_CHARS:
            self[chunk] = encoded
        return encoded

    def number(self, form: str) -> int:
        """A form's number, which a new form is given now."""
        if form not in self.forms:
            word = normalize(form)
            self.forms[form] = len(self.forms)
            self.word_of_form.append(self.words.setdefault(word, len(self.words)))
            self.checksum_of_form.append(zlib.crc32(word.encode()))
        return self.forms[form]

    def encode(self, text: str) -> np.ndarray:
        """The numbers of a text's forms."""
        return np.frombuffer(b"".join(map(self.__getitem__, text.split())), np.intc)

    def signature(self, forms: np.ndarray) -> bytes:
        """Bytes that depend on a text's words alone: not on case, spacing or the rest of the corpus."""
        return np.frombuffer(self.checksum_of_form, np.uintc)[forms].astype("<u4").tobytes()


class WordCounts:
    """How common each word of a finished `Lexicon` is, and how it is usually spelt."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.word_of_form = np.array(lexicon.word_of_form, np.int32)
        self.capital = np.array([form != form.lower() for form in lexicon.forms], bool)
        self.continues = np.array([form.isalnum() or form == "," for form in lexicon.forms], bool)
        self.inside_sentences = np.zeros(len(lexicon.forms), np.int64)
        self.in_articles, self.in_summaries, self.pairs = np.zeros((3, len(lexicon.words)), np.int64)

    def add(self, forms: np.ndarray, article_length: int) -> None:
        """Count one pair, given as its article's forms and then its summary's."""
        words = self.word_of_form[forms]
        np.add.at(self.in_articles, words[:article_length], 1)
        np.add.at(self.in_summaries, words[article_length:], 1)
        self.pairs[words] += 1  # Unlike `add.at`, this counts a repeated word once.
        # Neither lower-cased text nor the start of a sentence says how a word is spelt.
        if self.capital[forms].any():
            np.add.at(self.inside_sentences, forms[1:][self.continues[forms[:-1]]], 1)

    def ranking(self) -> np.ndarray:
        """Commonest first. Summaries weigh as much as articles, as the first words are generated."""
        share = self.in_articles / self.in_articles.sum() + self.in_summaries / self.in_summaries.sum()
        return np.argsort(-share, kind="stable").astype(np.int32)

    def spellings(self) -> list[str]:
        """For each word, its commonest form inside sentences."""
        spellings, forms = list(self.lexicon.words), list(self.lexicon.forms)
        for form in np.argsort(self.inside_sentences, kind="stable"):
            if self.inside_sentences[form] and forms[form][0].isalnum():
                spellings[self.word_of_form[form]] = forms[form]
        return spellings
