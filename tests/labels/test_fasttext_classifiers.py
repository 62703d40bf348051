"""fastText's supervised files, written here, against a plain reading of its rules."""

import pickle
import re
import struct

import numpy as np
import pytest
from helpers import character_hashes, word_hashes, write

import w2v_hs

WORDS, COUNTS, BUCKETS = ["</s>", "the", "bröt", "面包"], [8, 4, 2, 2, 2], 50
LOSSES = {"hs": 1, "ns": 2, "softmax": 3, "ova": 4}
TEXTS = ["the bröt", "", " \t", "THE, x", "面包\u3000the\xa0the", "the\vthe\fb\nc", "é" * 900, "a </s> the"]


def stored(generator, n_rows, dim, quantised):
    """A matrix's bytes and its values. A quantised one has parts of two numbers, and norms."""
    sizes = struct.pack("<2q", n_rows, dim)
    if not quantised:
        matrix = generator.normal(0, 2, (n_rows, dim)).astype("<f4")
        return b"\0" + sizes + matrix.tobytes(), matrix
    books = [generator.normal(0, 2, (256, size)).astype("<f4") for size in [2] * (dim // 2) + [1, 1]]
    codes = generator.integers(256, size=(n_rows, len(books)), dtype=np.uint8)
    *parts, norms = (book[own] for book, own in zip(books, codes.T, strict=True))
    content = b"\1\1" + sizes + struct.pack("<i", n_rows * len(parts)) + codes[:, :-1].tobytes()
    content += struct.pack("<4i", dim, len(parts), 2, 1) + b"".join(book.tobytes() for book in books[:-1])
    content += codes[:, -1].tobytes() + struct.pack("<4i", 1, 1, 1, 1) + books[-1].tobytes()
    return content, np.hstack(parts) * norms


def made(loss="softmax", quantised=False, dim=3):
    """A file's bytes, and a function that gives a text's probabilities."""
    generator = np.random.default_rng(0)
    kept = generator.permutation(BUCKETS)[:30].tolist() if quantised else range(BUCKETS)
    content = struct.pack("<14id", 793712314, 12, dim, 5, 5, 1, 5, 3, LOSSES[loss], 3, BUCKETS, 1, 3, 100, 0)
    content += struct.pack("<3i2q", 9, 4, 5, 100, len(kept) if quantised else -1)
    content += b"".join(word.encode() + struct.pack("<xqb", 9, 0) for word in WORDS)
    content += b"".join(b"__label__%d" % n + struct.pack("<xqb", own, 1) for n, own in enumerate(COUNTS))
    content += b"".join(struct.pack("<2i", own, kept.index(own)) for own in sorted(kept) * quantised)
    (first, inputs), (second, outputs) = (stored(generator, n, dim, quantised) for n in (4 + len(kept), 5))

    def probabilities(text):
        tokens = [*re.findall(r"[^ \t\n\v\f]+", text.partition("</s>")[0]), "</s>"]
        hashes = [own for token in tokens[:-1] for own in character_hashes(token, 1, 3)]
        buckets = [own % BUCKETS for own in hashes + word_hashes(tokens, 3)]
        rows = [WORDS.index(token) for token in tokens if token in WORDS]
        rows += [4 + kept.index(own) for own in buckets if own in kept]
        odds = np.exp(outputs @ inputs[rows].mean(axis=0, dtype=float))
        if loss != "hs":
            return odds / (odds.sum() if loss == "softmax" else 1 + odds)
        # The joins, left then right, are a = (4, 3), b = (2, a), c = (1, b) and the root = (0, c).
        a, b, c, root, _ = odds / (1 + odds)
        return np.cumprod([1, root, c, b, 1]) * [1 - root, 1 - c, 1 - b, a, 1 - a]

    return content + first + second, probabilities


@pytest.mark.parametrize("dim", [3, 7])  # with more dimensions than labels, the matrices are multiplied
@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_probabilities_follow_fasttexts_rules(loss, quantised, dim):
    content, probabilities = made(loss, quantised, dim)
    classifier = pickle.loads(pickle.dumps(w2v_hs.load(write("a.bin", content))))
    found = [[chance for _, chance in sorted(own)] for own in classifier.classify(TEXTS, 5)]
    np.testing.assert_allclose(found, list(map(probabilities, TEXTS)), atol=1e-4)


def test_it_is_evaluated_and_described_but_has_no_vectors_to_query_or_save():
    content, probabilities = made()
    classifier = w2v_hs.load(write("a.bin", content))
    lines = write("a.txt", f"__label__{probabilities('the bröt').argmax()} the bröt\n")
    assert {row.metric: row.value for row in classifier.evaluate(lines)}["precision@1"] == 1
    assert (classifier.labels[0], classifier.info()["settings"]["loss"]) == ("0", "softmax")
    assert (repr(classifier), bool(classifier)) == ("<w2v_hs.Classifier: 5 labels>", True)
    for job in lambda: classifier["the"], lambda: classifier.save("a.w2v"):
        with pytest.raises(w2v_hs.DataError, match="A fastText classifier can"):
            job()


@pytest.mark.parametrize("quantised", [False, True])
def test_a_cut_file_is_refused_and_a_false_size_never_crashes(quantised):
    content, _ = made("hs", quantised)
    for size in range(70, len(content), 37):
        with pytest.raises(w2v_hs.DataError, match="cut short"):
            w2v_hs.load(write("a.ftz", content[:size]))
    refused = 0
    for at in range(4, 720):
        try:
            w2v_hs.load(write("a.ftz", content[:at] + b"\xff\xff\xff\x7f" + content[at + 4 :])).classify("a")
        except w2v_hs.Error:
            refused += 1
    assert refused > 100
