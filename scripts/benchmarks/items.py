"""Recommendations and graphs. These sections need --sequences and --graph."""

import lzma
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from benchmarks.harness import CORES, OURS, in_child, measure, python

_CASES = 5000


def _lines(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
        return [line.split() for line in file]


def split_cases(path, validation=False):
    """The training sequences, and cases of up to three items and the one that followed.

    Every sequence loses its last item. Half of the sequences give the test cases, and the other half those
    on which the preset was chosen.
    """
    import numpy as np

    sequences = [[item for item, _ in groupby(line)] for line in _lines(path)]
    long = np.random.default_rng(0).permutation([n for n, own in enumerate(sequences) if len(own) > 2])
    cases = [sequences[n][-4:] for n in long[validation::2][:_CASES]]
    return [own[:-1] if len(own) > 2 else own for own in sequences], cases


def cosine_hit_rate(model, cases):
    known = [case for case in cases if case[-2] in model]
    answers = model.neighbours_of(case[-2] for case in known)
    return sum(case[-1] in dict(found) for case, (_, found) in zip(known, answers, strict=True)) / len(cases)


def _write(name, lines):
    Path(name).write_text("".join(" ".join(line) + "\n" for line in lines), encoding="utf-8")


def _prepare(path):
    training, cases = split_cases(path)
    _write("items.txt", training)
    _write("one.txt", [case[-2:] for case in cases])
    fresh = [case for case in cases if case[-1] not in case[:-1]]  # a query's own items are never answers
    _write("fresh-one.txt", [case[-2:] for case in fresh])
    _write("fresh-three.txt", fresh)


def _hit_rates():
    import w2v_hs

    model, cases = w2v_hs.load("items.w2v"), _lines(Path("one.txt"))
    rows = model.evaluate("one.txt", next_item=True, baseline="items.txt")
    ours, popularity, counting = (row.value for row in rows if row.metric == "hit_rate@10")
    return {
        "Popularity": popularity,
        "Co-occurrence": counting,
        "`recommend`": ours,
        "`neighbours`": cosine_hit_rate(model, cases),
        "gensim's neighbours": cosine_hit_rate(w2v_hs.load("peer.bin"), cases),
        "An item that is not among the last three, from the last one": model.evaluate(
            "fresh-one.txt", next_item=True
        )[0].value,
        "The same, from the last three": model.evaluate("fresh-three.txt", next_item=True)[0].value,
    }


def recommendations(bench):
    yield "Hit rate at 10", *(path.name.partition(".")[0].title() for path in bench.sequences)
    options = "sg=1, hs=1, negative=0, epochs=15, sample=0, alpha=0.05, min_count=1"
    peer = f"Word2Vec(corpus_file='items.txt', {options}, workers={CORES})"
    columns = []
    measure(f"{OURS} train {bench.input('100kb.txt')} --preset=items -o items.w2v")  # compile
    measure(f"{OURS} recommend items.w2v the")
    for path in bench.sequences:
        in_child(_prepare, path)
        commands = {
            "Training, seconds": f"{OURS} train items.txt --preset=items -o items.w2v",
            "gensim's training, seconds": python(
                f"from gensim.models import *; {peer}.wv.save_word2vec_format('peer.bin', binary=True)"
            ),
            "`recommend --all -k 20`, seconds": f"{OURS} recommend items.w2v --all -k 20 > /dev/null",
        }
        seconds = {name: f"{measure(command).seconds:.1f}" for name, command in commands.items()}
        columns.append({name: f"{rate:.1%}" for name, rate in in_child(_hit_rates).items()} | seconds)
    yield from ((name, *(column[name] for column in columns)) for name in next(iter(columns), ()))


def micro_f1(model, labels_path, shares=(0.1, 0.5, 0.9), repeats=10):
    """As in DeepWalk's paper: a logistic regression for each class, told how many classes a node has."""
    import numpy as np
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.preprocessing import MultiLabelBinarizer

    classes = defaultdict(list)
    for node, label in _lines(labels_path):
        classes[node].append(label)
    nodes = [node for node in classes if node in model]
    x, y = (
        np.array([model[node] for node in nodes]),
        MultiLabelBinarizer().fit_transform(map(classes.get, nodes)),
    )

    def score(share, seed):
        known, unknown = np.split(np.random.default_rng(seed).permutation(len(x)), [int(share * len(x))])
        chances = (
            OneVsRestClassifier(LogisticRegression(solver="liblinear"))
            .fit(x[known], y[known])
            .predict_proba(x[unknown])
        )
        chosen = (-chances).argsort(axis=1).argsort(axis=1) < y[unknown].sum(axis=1, keepdims=True)
        return (chosen & (y[unknown] > 0)).sum() / y[unknown].sum()

    return [np.mean([score(share, seed) for seed in range(repeats)]) for share in shares]


def _score_graph(labels_path):
    import w2v_hs

    return micro_f1(w2v_hs.load("graph.w2v"), labels_path)


def graphs(bench):
    yield "Micro-F1", "10% labelled", "50%", "90%", "Seconds"
    for edges, labels in bench.graphs:
        run = measure(f"sh -c '{OURS} walks {edges} | {OURS} train - --preset=items -o graph.w2v'")
        yield (
            edges.name.partition(".")[0].title(),
            *(f"{score:.1%}" for score in in_child(_score_graph, labels)),
            f"{run.seconds:.1f}",
        )
