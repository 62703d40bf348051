"""Accuracy against time: every tool as a whole process, at its own defaults and at its best settings."""

import shutil
from pathlib import Path
from statistics import mean, median

from benchmarks.harness import CORES, OURS, has_peer, in_child, measure, python
from benchmarks.quality import SCORES, format_scores, score_file

_GENSIM = [("defaults", ""), ("`sg=1`", "sg=1"), ("`sg=1, hs=1`", "sg=1, hs=1, negative=0")]
_TRIED = 5000  # words hidden from the fit, and words given a typo


def _entries(corpus, seed):
    """The tool, its settings, the file that it writes and its command."""
    for label, options in (
        ("1 epoch", "--epochs=1"),
        ("2 epochs", "--epochs=2"),
        ("defaults", ""),
        ("8 epochs", "--epochs=8"),
        ("`--subwords`", "--subwords"),
    ):
        output = f"ours{options}-{seed}.w2v"
        yield "w2v-hs", label, output, f"{OURS} train {corpus} {options} --seed={seed} -o {output}"
    for label, options in _GENSIM * bool(has_peer("gensim")):
        train = f"Word2Vec(corpus_file={corpus!r}, workers={CORES}, seed={seed}, {options})"
        yield (
            "gensim",
            label,
            "peer.bin",
            python(f"from gensim.models import *; {train}.wv.save_word2vec_format('peer.bin', binary=True)"),
        )
    for label, options in [("defaults", ""), ("`-cbow 0 -hs 1`", "-cbow 0 -hs 1 -negative 0")] * bool(
        shutil.which("word2vec")
    ):
        yield (
            "C tool",
            label,
            "peer.bin",
            f"word2vec -train {corpus} {options} -threads {CORES} -binary 1 -output peer.bin",
        )
    if has_peer("fasttext"):
        train = f"fasttext.train_unsupervised({corpus!r}, thread={CORES})"
        # Without this variable, fastText leaves part of its matrix uninitialised on few threads.
        yield (
            "fastText",
            "defaults",
            "fastText.bin",
            "env MALLOC_PERTURB_=255 " + python(f"import fasttext; {train}.save_model('fastText.bin')"),
        )


def whole_run(bench):
    yield "Tool", "Settings", "Whole process", "Against our defaults", "Peak memory", *SCORES
    measure(f"{OURS} train {bench.input('1m.txt')} --epochs=1 --subwords -o out.w2v")  # compile
    runs = {}
    for seed in range(1, bench.repeats + 1):
        for tool, label, output, command in _entries(bench.input("full.txt"), seed):
            if tool == "w2v-hs" or seed <= bench.peer_repeats:
                runs.setdefault((tool, label), []).append(
                    (measure(command), in_child(score_file, output, bench.sets))
                )
    seconds = {name: median(one.seconds for one, _ in own) for name, own in runs.items()}
    for name, own in runs.items():
        slower, memory = seconds[name] / seconds["w2v-hs", "defaults"], max(one.megabytes for one, _ in own)
        yield (
            *name,
            f"{seconds[name]:.1f} s",
            f"{slower:.1f}x",
            f"{memory:.0f} MB",
            *format_scores([scores for _, scores in own]),
        )


def _found(model, queries, vectors, answers):
    """How often the answer is among the 10 words nearest to the vector that the model gives a query."""
    import numpy as np

    from w2v_hs.matrices import unit
    from w2v_hs.vectors.neighbours import nearest

    spelled = model._vectors.spell(queries)
    found = nearest(vectors._vectors, unit(spelled), 10)
    hits = [
        vectors._vectors.index.numbers[answer] in rows
        for answer, (rows, _) in zip(answers, found, strict=True)
    ]
    return float(np.mean(hits & spelled.any(axis=1)))


def _measure_subwords(path, plain_path, sets):
    import numpy as np

    import w2v_hs
    from w2v_hs.model.vectors import Vectors, WordIndex

    model, generator = w2v_hs.load(path), np.random.default_rng(0)
    sections = {
        row.section: row.value for row in model.evaluate(sets / "questions-words.txt", restrict=30_000)
    }
    long_words = sorted(word for word in model if len(word) > 4)
    hidden, misspelt = generator.choice(long_words, (2, _TRIED), replace=False).tolist()
    places = (generator.integers(len(word)) for word in misspelt)
    typos = [
        word[:at] + generator.choice(list("etaoinshrdlu".replace(word[at], ""))) + word[at + 1 :]
        for word, at in zip(misspelt, places, strict=True)
    ]
    figures = [sections["total"], sections["semantic"], _found(model, typos, model, misspelt), None]
    if plain_path:
        plain = w2v_hs.load(plain_path)
        rows = np.flatnonzero(~np.isin(plain.words, hidden))
        blind = w2v_hs.Model(Vectors(WordIndex([plain.words[row] for row in rows]), plain.vectors[rows]))
        figures[-1] = _found(blind.with_subwords(), hidden, plain, hidden)
    return *figures, Path(path).stat().st_size / 1e6


def subwords(bench):
    """Uses the models that the whole run left."""
    yield (
        "Mean of the seeds",
        "Analogies",
        "Their semantic part",
        "Found from a typo",
        "Found when hidden",
        "File",
    )
    seeds = range(1, bench.repeats + 1)
    models = {
        "w2v-hs": [(f"ours-{seed}.w2v", None) for seed in seeds],
        "w2v-hs `--subwords`": [(f"ours--subwords-{seed}.w2v", f"ours-{seed}.w2v") for seed in seeds],
        "fastText": [("fastText.bin", None)] * Path("fastText.bin").exists(),
    }
    for name, paths in models.items():
        if paths:
            *shares, sizes = zip(
                *(in_child(_measure_subwords, *pair, bench.sets) for pair in paths), strict=True
            )
            yield name, *(f"{mean(own):.1%}" if own[0] else "" for own in shares), f"{mean(sizes):.0f} MB"
