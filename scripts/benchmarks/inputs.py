"""Inputs derived from the corpus, or made up. Lines have 1,000 tokens: gensim skips most of a longer one."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

NEEDS = {
    "1gb.txt": ["full.txt"],
    **{f"1gb.{suffix}": ["paragraphs.txt"] for suffix in ("csv", "jsonl", "parquet")},
    "1gb-paragraphs.txt": ["paragraphs.txt"],
    "3m.txt.gz": ["3m.txt"],
    "full.w2v": ["full.txt"],
    "100kb.w2v": ["100kb.txt"],
    "full.vec": ["full.w2v"],
    "full.bin": ["full.w2v"],
    "full.kv": ["full.w2v"],
    "100kb.kv": ["100kb.w2v"],
    "million.kv": ["million.w2v"],
    "gensim.model": ["3m.txt"],
    "3m.w2v": ["3m.txt"],
    "cbow.model": ["3m.txt"],
    "cbow.w2v": ["3m.txt"],
    "fasttext.model": ["3m.txt"],
    "first-half.w2v": ["first-half.txt"],
    "subwords.w2v": ["full.w2v"],
}
_SLICES = {
    "full.txt": None,
    "100kb.txt": 17_000,
    "500k.txt": 500_000,
    "1m.txt": 10**6,
    "3m.txt": 3 * 10**6,
    "5m.txt": 5 * 10**6,
}


def write(name, tokens, per_line=1000):
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(" ".join(tokens[at : at + per_line]) + "\n" for at in range(0, len(tokens), per_line))


def make(name, corpus):
    stem, suffix = Path(name).stem, Path(name).suffix
    if name == "1gb.txt":
        with Path(name).open("wb") as file:
            file.writelines([Path("full.txt").read_bytes()] * 10)
    elif name.startswith("1gb"):
        _make_table(name, suffix)
    elif stem.endswith(("-events", "-edges")):
        _make_pairs(name, int(stem.partition("-")[0]))
    elif suffix == ".gz":
        with Path(stem).open("rb") as plain, gzip.open(name, "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)
    elif suffix == ".txt":
        _make_text(name, corpus.read_text(encoding="utf-8").split())
    else:
        _make_model(name, stem, suffix)


def _make_text(name, tokens):
    half, start = len(tokens) // 2, tokens[: 3 * 10**6]
    if name in _SLICES:
        write(name, tokens[: _SLICES[name]])
    elif name in ("first-half.txt", "second-half.txt"):
        write(name, tokens[:half] if name == "first-half.txt" else tokens[half:])
    elif name in ("3-word-lines.txt", "one-line.txt"):
        write(name, start, 3 if name == "3-word-lines.txt" else len(start))
    elif name == "paragraphs.txt":
        write(name, tokens, 50)
    elif name == "500-words.txt":
        kept = dict(Counter(tokens).most_common(500))
        write(name, [token for token in tokens if token in kept][: len(start)])
    elif name == "cyrillic.txt":
        write(name, " ".join(tokens).translate({ord("a") + n: ord("а") + n for n in range(26)}).split())
    else:  # such as 2000000-distinct.txt: every other token is new
        distinct = int(name.partition("-")[0])
        write(name, [token for n in range(distinct) for token in (tokens[n % len(tokens)], f"x{n}")])


def _make_pairs(name, size):
    """Random edges, or unsorted events with ISO times."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    generator = np.random.default_rng(0)
    users, items = generator.integers(size // 10, size=size), generator.integers(size // 50, size=size)
    if name.endswith("edges.txt"):
        return np.savetxt(name, np.stack([users, items], axis=1), "%d")
    times = 1_700_000_000 + users * 7919 % 10**7 + generator.integers(10_000, size=size)
    csv.write_csv(pa.table({"user": users, "item": items, "time": times.astype("datetime64[s]")}), name)


def _make_table(name, suffix):
    import pyarrow as pa
    from pyarrow import csv, parquet

    lines = Path("paragraphs.txt").read_text(encoding="utf-8").splitlines()
    table = pa.concat_tables([pa.table({"id": range(len(lines)), "text": lines})] * 10)
    if suffix in (".csv", ".parquet"):
        (csv.write_csv if suffix == ".csv" else parquet.write_table)(table, name)
        return
    rows = (
        lines if suffix == ".txt" else [json.dumps({"id": n, "text": line}) for n, line in enumerate(lines)]
    )
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(["\n".join([*rows, ""])] * 10)


def _make_model(name, stem, suffix):
    import w2v_hs

    if name == "million.w2v":
        words = [f"w{n}" for n in range(10**6 - 1)]
        w2v_hs.train([["king", *words]], output=name, dim=300, epochs=1, min_count=1, tree="huffman")
    elif name == "subwords.w2v":
        w2v_hs.load("full.w2v").save(name, subwords=True)
    elif name == "fasttext.model":
        train = "fasttext.train_unsupervised('3m.txt', 'cbow', epoch=1, maxn=0, thread=12, verbose=0)"
        code = f"import fasttext; {train}.save_model({name!r})"
        subprocess.run([os.environ.get("GENSIM_PYTHON", sys.executable), "-c", code], check=True)
    elif name == "cbow.w2v":
        w2v_hs.train("3m.txt", output=name, arch="cbow")
    elif suffix == ".w2v":
        w2v_hs.train(f"{stem}.txt", output=name)
    elif suffix in (".vec", ".bin"):
        w2v_hs.load(f"{stem}.w2v").save(name)
    elif suffix == ".kv":
        w2v_hs.load(f"{stem}.w2v").save("keyed.bin")
        _in_gensim(f"KeyedVectors.load_word2vec_format('keyed.bin', binary=True).save({name!r}, ['vectors'])")
    else:
        options = f"sg={int(stem != 'cbow')}, hs=1, negative=0, epochs=1"
        _in_gensim(f"Word2Vec(corpus_file='3m.txt', {options}).save({name!r})")


def _in_gensim(code):
    python = os.environ.get("GENSIM_PYTHON", sys.executable)
    subprocess.run([python, "-c", f"from gensim.models import *; {code}"], check=True)
