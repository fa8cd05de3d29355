"""The papers' equations in plain NumPy and float64: one article, one step at a time, no padding, no logs."""

import itertools

import jax
import numpy as np

from ntsumm.ids import START, Kind


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    odds = np.exp(x - x.max())
    return odds / odds.sum()


def affine(layer, **inputs):
    return sum(inputs[name] @ matrix for name, matrix in layer.items() if name != "bias") + layer.get(
        "bias", 0
    )


def lstm(layer, x, h, c, extra=0):
    i, f, g, o = np.split(affine(layer["input"], x=x) + h @ layer["recurrent"] + extra, 4)
    c = sigmoid(f + 1) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def both_ways(layer, xs):
    """Every state, and the last hidden state and cell of both directions."""
    states, lasts = [], []
    for direction, order in (("forward", 1), ("backward", -1)):
        h = c = np.zeros(len(layer[direction]["recurrent"]))
        read = []
        for x in xs[::order]:
            h, c = lstm(layer[direction], x, h, c)
            read.append(h)
        states.append(read[::order])
        lasts.append((h, c))
    return np.concatenate(states, 1), *np.concatenate(lasts, 1)


def repetition(table, source):
    added = np.zeros((len(source), table.shape[-1]))
    for n in (1, 2, 3):
        phrases = [tuple(source[max(0, i + 1 - n) : i + 1]) for i in range(len(source))]
        for i, phrase in enumerate(phrases):
            added[i] += table[n - 1, min(phrases.count(phrase) - 1, 7), min(phrases[:i].count(phrase), 3)]
    return added


def sentence_numbers(model, input_ids, kinds):
    stops = np.equal(input_ids, model.stop_id) if model.stop_id else np.equal(kinds, Kind.STOP)
    return np.array([min(stops[:i].sum(), 31) for i in range(len(stops))])


def reread(layer, states, source, numbers):
    sentences = both_ways(layer, [states[numbers == n].mean(0) for n in range(numbers[-1] + 1)])[0]
    words = affine(layer["word"], x=states)
    mentions = np.array([words[np.equal(source, word)].mean(0) for word in source])
    around = affine(layer["sentence"], x=sentences[numbers]) + affine(layer["mentions"], x=mentions)
    return states + affine(layer["output"], x=np.maximum(words + around, 0))


def encode(model, p, input_ids, source, kinds, hints):
    xs, encoder = p["embedding"][input_ids], p["encoder"]
    if model.positions:
        xs = xs + [encoder["positions"][min(i, model.positions - 1)] for i in range(len(xs))]
    if model.skimmer:
        xs = xs + hints @ encoder["hints"]
    if model.repetition:
        xs = xs + repetition(encoder["repetition"]["embedding"], source)
    states, h, c = both_ways(encoder, xs)
    if model.rereading_size:
        states = reread(encoder["sentences"], states, source, sentence_numbers(model, input_ids, kinds))
    bridge = affine(encoder["bridge_hidden"], x=h), affine(encoder["bridge_cell"], x=c)
    return states, *np.maximum(bridge, 0)


def posterior(p, states):
    """NeTSumm 6 and 7."""
    pieces = affine(p["topics"]["pieces"], x=states).reshape(len(states), 2, -1)
    document = np.tanh(affine(p["topics"]["document"], x=pieces.max(1).mean(0)))
    return affine(p["topics"]["mean"], x=document), 8 * np.tanh(
        affine(p["topics"]["log_variance"], x=document) / 8
    )


def match_features(source, written):
    bigrams = list(itertools.pairwise(written))
    return np.array(
        [
            [
                *(i >= n and len(written) >= n and source[i - n : i] == written[-n:] for n in (1, 2, 3)),
                word in written,
                i > 0 and (source[i - 1], word) in bigrams,
            ]
            for i, word in enumerate(source)
        ]
    )


def origins(source, written):
    """The last word's places, each by how long a phrase agrees there."""
    agree = lambda i, n: len(written) >= n and source[: i + 1][-n:] == written[-n:]  # noqa: E731
    odds = np.array([agree(i, 1) + 8 * agree(i, 2) + 64 * agree(i, 3) for i in range(len(source))])
    return odds / max(odds.sum(), 1)


def sentence_features(features, numbers):
    return np.array(
        [[features[numbers == n, 1].any(), 2 * features[numbers == n, 4].mean()] for n in numbers]
    )


def steps(model, params, input_ids, copy_ids, kinds, hints, targets):
    """For each target: the distribution over copy ids, and the attention."""
    p = jax.tree.map(lambda x: np.asarray(x, np.float64), params)
    d, V, source = p["decoder"], model.output_vocab_size, list(copy_ids)
    attention, sharpness = d["attention"], d["sharpness"]
    states, s, cell = encode(model, p, input_ids, source, kinds, hints)
    theta = posterior(p, states)[0] if model.topics else None
    keys = affine(attention["key"], x=states)
    context, coverage = np.zeros(states.shape[1]), np.zeros(len(states))
    past_scores, past_states, written = [], [], []
    for previous in [START, *targets[:-1]]:
        written.append(previous)
        word = p["embedding"][previous if previous < V else input_ids[previous - V]]
        if model.selective_read:
            word = word + affine(d["selective_read"], x=origins(source, written) @ states)
        s, cell = lstm(d["lstm"], word, s, cell, affine(d["feed"], x=context) if model.feed_context else 0)

        query = affine(attention["query"], state=s, theta=theta)
        covered = np.multiply.outer(coverage, attention["coverage"]) if model.coverage else 0
        if model.attention == "additive":  # NeTSumm 1 and 8.
            e = np.tanh(keys + query + covered) @ attention["v"]
        else:
            e = keys @ query / np.sqrt(len(query)) + covered
        odds = np.exp(e)
        if model.temporal and past_scores:  # Chang et al. 2.1.
            odds = odds / np.exp(past_scores).sum(0)
        past_scores.append(e)
        if model.match_features:
            weights = affine(attention["match_weights"], state=s) + np.array([2, 1.5, 1, -0.5, -1])
            odds = odds * np.exp(match_features(source, written) @ weights)
        if model.sentence_features:
            features = sentence_features(
                match_features(source, written), sentence_numbers(model, input_ids, kinds)
            )
            odds = odds * np.exp(features @ affine(attention["sentence_weights"], state=s))
        if model.selector:
            selected = sigmoid(affine(p["encoder"]["selector"], x=states)[:, 0])
            odds = odds * selected ** (affine(attention["selector_weight"], state=s) + 0.5)
        a = odds**sharpness / (odds**sharpness).sum()
        context, coverage = a @ states, coverage + a

        own_context = np.zeros_like(s)
        if model.self_attention and past_states:  # Chang et al. 2.2.
            own, earlier = d["self_attention"], np.array(past_states)
            own_context = (
                softmax(np.tanh(affine(own["key"], x=earlier) + affine(own["query"], x=s)) @ own["v"])
                @ earlier
            )
        past_states.append(s)

        inputs = {"context": context, "own_context": own_context, "state": s, "word": word, "theta": theta}
        if model.output == "none":  # Chang et al. 2.3.
            used = (
                True,
                model.self_attention,
                True,
                model.output_reads_word,
                model.topics and model.topics_in_output,
            )
            features = np.concatenate([x for x, use in zip(inputs.values(), used, strict=True) if use])
        else:  # NeTSumm 3.
            features = affine(d["projection"], **inputs)
            features = np.tanh(features) if model.output == "tanh" else features
        gate = sigmoid(sharpness * affine(d["gate"], **inputs))[0]
        distribution = np.zeros(V + len(source))
        distribution[:V] = gate * softmax(sharpness * affine(d["vocabulary"], x=features))
        np.add.at(distribution, source, (1 - gate) * a)
        yield distribution, a


def log_probs(model, params, articles, row, targets):
    """Of the real tokens of one row of a batch."""
    length = np.count_nonzero(articles.input_ids_BxS[row])
    targets = [int(token) for token in targets if token]
    found = steps(model, params, *jax.tree.map(lambda ids: ids[row, :length], articles), targets)
    return np.log([distribution[token] for (distribution, _), token in zip(found, targets, strict=True)])
