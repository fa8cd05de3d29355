"""First weights for a fresh model's words, from those that stand beside each in the training text.

A short run meets most words only a few times, too few to learn even which are nouns and which are verbs.
Their neighbours tell that at once: these are the leading singular vectors of their positive mutual
information (Levy and Goldberg, 2014).

Shapes: N tokens, V words, C neighbours at all distances, E embedding.
"""

import numpy as np

from ntsumm.data.corpus import Corpus
from ntsumm.ids import UNK
from ntsumm.model.network import Params
from ntsumm.text.vocabulary import Vocabulary

MOST_TOKENS = 6_000_000
# Only the commonest words count as neighbours, since they are the ones that show grammar.
NEIGHBOURS, DISTANCES = 500, (-1, 1)
# Rare neighbours would otherwise have the highest mutual information.
SMOOTHING = 0.75
# The deviation of an embedding's entries, and the share of the random weights that stays to part like words.
DEVIATION, RANDOM = 0.5, 0.3


def with_word_vectors(params: Params, corpus: Corpus, vocabulary: Vocabulary) -> Params:
    """In the embedding and in the output layer."""
    embedding_VxE, output = params["embedding"], params["decoder"]["vocabulary"]
    vectors_VxC = word_vectors(training_ids(corpus, vocabulary), len(vocabulary))

    def mixed(random: np.ndarray, length: float) -> np.ndarray:
        leading = vectors_VxC[: len(random), : random.shape[1]]
        leading = np.pad(leading, ((0, 0), (0, random.shape[1] - leading.shape[1])))
        return RANDOM * random + length * _unit(leading)

    output = output | {"x": mixed(output["x"].T, 1).T}
    embedding_VxE = mixed(embedding_VxE, DEVIATION * embedding_VxE.shape[1] ** 0.5)
    return params | {"embedding": embedding_VxE, "decoder": params["decoder"] | {"vocabulary": output}}


def training_ids(corpus: Corpus, vocabulary: Vocabulary) -> np.ndarray:
    """N: evenly spaced pairs, end to end."""
    tokens = (corpus.article_lengths + corpus.summary_lengths)[corpus.train].sum()
    pairs = corpus.train[:: 1 + tokens // MOST_TOKENS]
    ids = corpus.numbering(vocabulary)
    texts = list(corpus.read((2 * pairs[:, None] + [0, 1]).ravel()))
    return np.where(ids < len(vocabulary), ids, UNK)[np.concatenate(texts)]


def word_vectors(ids_N: np.ndarray, V: int) -> np.ndarray:
    """VxC, with the dimensions that tell most first."""
    table_VxC = _unit(np.hstack([_information(ids_N, V, distance) for distance in DISTANCES]))
    vectors_VxC = table_VxC @ np.linalg.eigh(table_VxC.T @ table_VxC).eigenvectors[:, ::-1]
    return vectors_VxC - vectors_VxC.mean(0)


def _information(ids_N: np.ndarray, V: int, distance: int) -> np.ndarray:
    """Of each word and each neighbour at that distance, where it is positive."""
    neighbours_N = np.roll(ids_N, -distance)
    places = (ids_N * NEIGHBOURS + neighbours_N)[neighbours_N < NEIGHBOURS]
    table = np.bincount(places, minlength=V * NEIGHBOURS).reshape(V, NEIGHBOURS).astype(np.float32)
    usual = table.sum(0).clip(1) ** SMOOTHING
    table *= usual.sum() / table.sum(1, keepdims=True).clip(1)
    return np.log((table / usual).clip(1))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.vector_norm(rows, axis=1, keepdims=True) + 1e-6)
