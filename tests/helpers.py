"""Small inputs, and slow, obvious references."""

import os
import signal
import subprocess
import sys
import time
from functools import reduce
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import w2v_hs
from w2v_hs.kernels.layouts import LINE_END, RESERVED_IDS, UNKNOWN
from w2v_hs.learning import NO_COPIES, PLAIN, Parameters
from w2v_hs.model.spelling import Rules, Spelling
from w2v_hs.model.vectors import Vectors, Vocabulary, WordIndex, unpack
from w2v_hs.storage.reader import Reader
from w2v_hs.text.blocks import WHOLE
from w2v_hs.text.sources import open_source
from w2v_hs.text.spool import Chunks
from w2v_hs.text.tokens import TokenStream
from w2v_hs.trees.tree import Tree
from w2v_hs.words.model import WordModel
from w2v_hs.words.settings import WordSettings
from w2v_hs.words.windows import Windows

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data" / "sample.txt"
QUESTIONS = ROOT / "data" / "sample-questions.txt"
LINES = SAMPLE.read_text().splitlines()
TEXT = "".join(f"{line}\n" for line in LINES[:300])
COMMAND = [sys.executable, "-m", "w2v_hs"]

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals, links, permissions or limits")


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def quick(corpus, **options):
    return w2v_hs.train(corpus, **{"threads": 1, "epochs": 1, "min_count": 1, "dim": 8} | options)


def same_vectors(a, b):
    return a.words == b.words and np.array_equal(a.vectors, b.vectors)


def accuracy(model):
    return model.evaluate(QUESTIONS)[-1].value


def vectors_only(words, matrix):
    return w2v_hs.Model(Vectors(WordIndex(list(words)), np.asarray(matrix, np.float32)))


def interrupt_at(phase):
    """A progress callback that presses Ctrl-C once."""
    pressed = []

    def progress(report):
        if report.phase == phase and not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))

    return progress


def stop(job, *arguments, phase, **options):
    with (
        mock.patch("w2v_hs.training.trainer._POLL_SECONDS", 0.0005),
        pytest.raises(w2v_hs.Interrupted) as caught,
    ):
        job(*arguments, progress=interrupt_at(phase), **options)
    return caught.value.checkpoint


def start(*arguments, **options):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], **{"stderr": subprocess.PIPE, "text": True} | options
    )


def wait_for(pattern, process):
    while not any(Path().glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.0002)


def wait_for_partial_file(name, process):
    while not any(path.stat().st_size for path in Path().glob(f".{name}*partial*")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


def listing():
    return sorted(path.name for path in Path().iterdir())


def on_a_terminal(*arguments, typed=b""):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        try:
            while piece := os.read(ours, 1 << 16):
                shown += piece
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    assert process.returncode == 0
    return shown.decode(errors="replace")


def fibonacci(n):
    counts = [1, 1]
    while len(counts) < n:
        counts.append(counts[-1] + counts[-2])
    return np.array(counts[::-1])


def random_tree(n_words, generator):
    roots, children = [~word for word in range(n_words)], np.empty((n_words - 1, 2), np.int32)
    for node in reversed(range(n_words - 1)):
        children[node] = [roots.pop(generator.integers(len(roots))) for _ in range(2)]
        roots.append(node)
    return Tree(children)


def counted_model(settings, counts):
    model = WordModel(settings)
    model.set_phrases([]).set_words(Vocabulary([f"w{word}" for word in range(len(counts))], counts))
    return model


def made_model(tree, word_vectors, node_vectors, counts=None, **settings):
    """A model of the words w0, w1 and so on."""
    n_words, dim = np.shape(word_vectors)
    counts = 10**6 // np.arange(1, n_words + 1) if counts is None else counts
    model = counted_model(WordSettings(dim=dim, **settings), counts)
    model.word_vectors, model.node_vectors = np.float32(word_vectors), np.float32(node_vectors)
    model.learnt = np.ones(n_words, bool)
    model.set_tree(tree)
    return w2v_hs.Model(model)


def random_model(n_words, seed, spread=1.0, **settings):
    generator = np.random.default_rng(seed)
    words, nodes = generator.normal(size=(n_words, 4)), spread * generator.normal(size=(n_words - 1, 4))
    return made_model(random_tree(n_words, generator), words, nodes, **settings)


def brute_force(model, context, raw):
    """Every word's probability, by multiplying down the tree in float64."""
    trained = model._trained
    hidden = np.array([model[word] for word in context], float)
    if model.settings.arch == "cbow":
        hidden = [hidden.mean(axis=0) if model.settings.context == "mean" else hidden.sum(axis=0)]
    distributions = []
    for vector in hidden:
        reached = {0: 1.0}
        for node, (left, right) in enumerate(trained.tree.children.tolist()):
            logit = trained.node_vectors[node] @ vector
            reached[left], reached[right] = (reached[node] / (1 + np.exp(z)) for z in (-logit, logit))
        leaves = np.array([reached[~word] for word in range(trained.tree.n_words)])
        if not raw and model.settings.sample:
            ratio = model.settings.sample / (trained.counts / trained.counts.sum())
            leaves /= np.minimum(1, np.sqrt(ratio) + ratio)
        distributions.append(leaves / leaves.sum())
    return np.mean(distributions, axis=0)


def read(corpus, rules=None, block=1 << 20, threads=2, share=WHOLE, column=None):
    """The lines as lists of tokens, with None for one that is too long."""
    with mock.patch("w2v_hs.text.sources.BLOCK_BYTES", block):
        stream = TokenStream(open_source(corpus, Reader(column)), rules or Rules(Spelling()), threads, share)
        ids = [token for block in stream for token in block.tolist()]
    words, lines = unpack(stream.lexicon.packed()), [[]]
    words[UNKNOWN] = None
    for token in ids:
        lines.append([]) if token == LINE_END else lines[-1].append(words[token])
    assert lines.pop() == []
    return lines


def set_up_worker(settings, tree, counts=None, plan=NO_COPIES, recipe=PLAIN, level_shares=(), paces=1):
    """Random parameters, and the second of their two workers."""
    n_words = 12 if tree is None else tree.n_words
    parameters = Parameters(n_words, n_words, settings.dim, 2, len(plan.rows))
    parameters.vectors[:] = np.random.default_rng(0).normal(size=parameters.vectors.shape) / settings.dim**0.3
    parameters.paces[parameters.aliases(plan)] = paces
    counts = np.full(n_words, 5) if counts is None else counts
    model = counted_model(settings, counts)
    model.tree = tree
    recipe = mock.Mock(wraps=recipe, decay=recipe.decay, backward=recipe.backward)
    recipe.level_shares.return_value = level_shares
    return parameters, Windows(model, recipe=recipe).workers(parameters, plan)[1]


def whole_chunk(ids):
    return Chunks(ids, np.array([[0, 0, len(ids), len(ids), 0]]))


def prepare(worker, words):
    """Frame word numbers, among which -1 ends a line."""
    return worker.prepare(whole_chunk(np.int32(words) + RESERVED_IDS))


def without(module):
    """The environment of a process in which this module is not installed."""
    write("hidden/sitecustomize.py", f"import sys; sys.modules[{module!r}] = None")
    return {"PYTHONPATH": "hidden"}


def fnv(text):
    """fastText's hash, which extends the sign of each byte."""
    hashed = 2166136261
    for byte in text.encode():
        hashed = (hashed ^ (byte - 256 * (byte > 127)) % 2**32) * 16777619 % 2**32
    return hashed


def word_hashes(tokens, most):
    signed = [fnv(token) - 2**32 * (fnv(token) >= 2**31) for token in tokens]
    runs = (
        signed[first : first + size] for size in range(2, most + 1) for first in range(len(tokens) + 1 - size)
    )
    return [reduce(lambda chained, own: (chained * 116049371 + own) % 2**64, run) for run in runs]


def character_hashes(token, shortest, longest):
    sizes, text = range(shortest, longest + 1), f"<{token}>"
    ngrams = (text[first : first + size] for size in sizes for first in range(len(text) + 1 - size))
    return [fnv(ngram) for ngram in ngrams if ngram not in ("", "<", ">")]
