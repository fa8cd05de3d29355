"""The embedded corpus."""

from ntsumm.data import docstrings
from ntsumm.data.readers import open_source

MODULE = '''
class Shelf:
    def addBook(self, book):
        """Put a book on
        the shelf. It goes last.

        More detail.
        """
        self.books.append(book)
        return len(self.books)

def stub():
    """Has no body at all."""
'''


def test_a_function_becomes_a_pair(tmp_path):
    (tmp_path / "shelf.py").write_text(MODULE)
    body = "self.books.append(book)\nreturn len(self.books)"
    assert list(docstrings._pairs("shelf", tmp_path / "shelf.py")) == [
        ("shelf.addBook:3", "add book", body, "Put a book on the shelf.")
    ]


def test_the_corpus_has_separate_splits():
    source = open_source("demo:docstrings")
    assert (source.splits, source.files()) == (("train", "validation"), [])
    train, validation = list(source.read("train")), list(source.read("validation"))
    assert len(train) >= 8000
    assert 500 <= len(validation) < 510
    assert len({document.article for document in train + validation}) == len(train) + len(validation)
    for key in (
        lambda document: document.references[0].lower(),
        lambda document: document.article.partition("\n")[0],
        lambda document: document.article.partition("\n")[2],
    ):
        assert not set(map(key, train)) & set(map(key, validation))
