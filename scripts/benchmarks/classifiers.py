"""Classifiers beside fastText and Parabel. These sections need --labels."""

import lzma
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.harness import CORES, GENSIM_PYTHON, OURS, in_child, measure, python, ratio

# fastText's defaults learn little from data of this size.
_FASTTEXT = "epoch=25, lr={rate}, wordNgrams=2, minn={0}, maxn={1}, loss={loss!r}, thread={cores}, verbose=0"
_PARABEL = """
import omikuji
from sklearn.feature_extraction.text import TfidfVectorizer
lines = [line.split() for line in open("train.txt", encoding="utf-8", newline="\\n")]
numbers = {}
labels = [[numbers.setdefault(t, len(numbers)) for t in line if t.startswith("__label__")] for line in lines]
texts = (line[len(own):] for line, own in zip(lines, labels))
x = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(texts)
x.sort_indices()
with open("parabel.txt", "w") as file:
    print(*x.shape, len(numbers), file=file)
    for own, a, b in zip(labels, x.indptr, x.indptr[1:]):
        print(",".join(map(str, own)), *map("{}:{:.5f}".format, x.indices[a:b], x.data[a:b]), file=file)
"""
_BATCH_BYTES = 40_000_000


def _unpack(stem):
    for part in "train", "test":
        (path,) = stem.parent.glob(f"{stem.name}.{part}*")
        text = (lzma.decompress if path.suffix == ".xz" else bytes)(path.read_bytes())
        Path(f"{part}.txt").write_bytes(text)
    Path("batch.txt").write_bytes(text * (_BATCH_BYTES // len(text)))


def _score():
    import w2v_hs

    classifier = w2v_hs.load("labels.w2v")
    found = {row.metric: row.value for row in classifier.evaluate("test.txt") if row.section == "total"}
    return (
        found["precision@1"],
        found["calibration_error"],
        len(classifier.labels),
        classifier.info()["labels"]["on_a_line"],
        classifier.settings.lengths,
    )


def _score_fasttext():
    code = "import fasttext; print(fasttext.load_model('labels.bin').test('test.txt')[1])"
    return float(subprocess.check_output([GENSIM_PYTHON, "-c", code]))


def _peers(n_labels, lengths):
    options = _FASTTEXT.format(*lengths, rate=0.5, loss="softmax" if n_labels < 1000 else "hs", cores=CORES)
    train = f"import fasttext; fasttext.train_supervised('train.txt', {options}).save_model('labels.bin')"
    peers = {"fastText": f"env MALLOC_PERTURB_=255 {python(train)}"}
    if n_labels > 500:
        measure(python(_PARABEL))
        train = (
            f"omikuji.Model.train_on_data('parabel.txt', n_threads={CORES}).save(tempfile.mkdtemp(dir='.'))"
        )
        peers["Parabel"] = python(f"import omikuji, tempfile; {train}")
    return peers


def classifiers(bench):
    yield (
        "Data",
        "Labels",
        "Precision at 1",
        "fastText's",
        "Calibration error",
        "File",
        "Training",
        "fastText's",
        "Parabel's",
        "`classify` against fastText",
    )
    for stem in bench.labels:
        in_child(_unpack, stem)
        ours = f"{OURS} train-classifier train.txt -o labels.w2v"
        measure(ours)  # compile
        precision, error, n_labels, kind, lengths = in_child(_score)
        runs = bench.alternate({"w2v-hs": ours} | _peers(n_labels, lengths))
        seconds = {name: [one.seconds for one in own] for name, own in runs.items()}
        predict = (
            "fasttext.load_model('labels.bin').predict(open('batch.txt', newline='\\n').read().split('\\n'))"
        )
        batches = bench.alternate(
            {
                "ours": f"{OURS} classify labels.w2v batch.txt > /dev/null",
                "theirs": python(f"import fasttext; {predict}"),
            }
        )
        yield (
            stem.name,
            f"{n_labels:,}",
            f"{precision:.1%}",
            f"{_score_fasttext():.1%}",
            f"{error:.3f}" if kind == "one" else "",
            f"{Path('labels.w2v').stat().st_size / 1e6:.0f} MB",
            f"{median(seconds['w2v-hs']):.1f} s",
            *(
                f"{ratio(seconds[peer], seconds['w2v-hs']):.1f}x" if peer in runs else ""
                for peer in ("fastText", "Parabel")
            ),
            f"{ratio(*([one.seconds for one in batches[name]] for name in ('theirs', 'ours'))):.1f}x",
        )


def single_calls(bench):
    """Each test text on its own, as a service gets them."""
    yield "Microseconds for one text", "`classify`", "`embed`", "fastText's `predict`", "Against `classify`"
    read = "texts = [re.sub(r'__label__\\S+', '', line).strip() for line in open('test.txt')][:2000] * 10"
    for stem in bench.labels:
        in_child(_unpack, stem)
        measure(f"{OURS} train-classifier train.txt -o labels.w2v")
        _, _, n_labels, _, lengths = in_child(_score)
        measure(_peers(n_labels, lengths)["fastText"])
        ours = "import w2v_hs; m = w2v_hs.load('labels.w2v')"
        calls = {
            "m.classify(text)": ours,
            "m.embed(text)": ours,
            "m.predict([text])": "import fasttext; m = fasttext.load_model('labels.bin')",
        }
        loop = "for text in texts: {}".format
        commands = {
            call: python(f"import re; {setup}; {read}\n{loop(call)}", loop(call))
            for call, setup in calls.items()
        }
        seconds = [[one.inner for one in runs] for runs in bench.alternate(commands).values()]
        n_texts = 10 * min(2000, Path("test.txt").read_bytes().count(b"\n"))
        each = (f"{1e6 * median(own) / n_texts:.1f}" for own in seconds)
        yield stem.name, *each, f"{ratio(seconds[2], seconds[0]):.1f}x"
