"""Rows keep their ids: through classify, embed, score and recommend, and when they are filtered."""

import json
from compression import zstd
from pathlib import Path

import numpy as np
import pytest
from helpers import listing, write

import w2v_hs
from w2v_hs import DataError, SettingsError

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
IDS, TEXTS = ["007", "a b", "1e5", 'é,"q"'], ["king queen", "paris rome", "zzz", "queen"]
RECORDS = [
    {"about": {"key": key, "n": n}, "text": text}
    for n, (key, text) in enumerate(zip(IDS, TEXTS, strict=True))
]


@pytest.fixture(scope="module")
def classifier():
    return w2v_hs.train_classifier(
        ["king queen", "paris rome", "dog cat"] * 30, ["people", "places", "pets"] * 30
    )


@pytest.fixture(params=[0, 1 << 30], ids=["pyarrow", "standard library"], autouse=True)
def parser(request, monkeypatch):
    for module in "delimited", "json_lines":
        monkeypatch.setattr(f"w2v_hs.storage.tables.{module}._SMALL_BYTES", request.param)


def table(suffix, times=1):
    path = Path(f"rows{suffix}")
    if suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(RECORDS * times), path)
    elif suffix == ".csv":
        rows = (
            '"{}",{}\n'.format(key.replace('"', '""'), text) for key, text in zip(IDS, TEXTS, strict=True)
        )
        write(path, "about.key,text\n" + "".join(rows) * times)
    else:
        lines = "".join(f"{json.dumps(record)}\n\n" for record in RECORDS * times).encode()
        write(path, zstd.compress(lines) if suffix.endswith(".zst") else lines)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".jsonl.zst", ".parquet"])
def test_each_answer_has_its_own_id(suffix, classifier, model):
    path, options = table(suffix, 20_000), {"column": "text", "id_column": "about.key"}
    found = [(row[2], row[4]) for row in classifier.classify_rows(path, **options)]
    assert found == [*zip(["people", "places", None, "people"], IDS, strict=True)] * 20_000
    assert [(row[2], row[4]) for row in model.score(path, **options)] == [
        *zip([2, 2, 0, 0], IDS, strict=True)
    ] * 20_000
    picks = [(row[0], row[4]) for row in model.recommender(1).rows(path, **options)]
    assert picks == [*zip(TEXTS, IDS, strict=True)] * 20_000


def test_documents_become_a_model(cli, model, model_file):
    path = table(".jsonl")
    documents = model.embed(path, column="text", id_column="about.n")
    assert (documents.words, documents.vectors.tolist()) == ([*"0123"], model.embed(TEXTS).tolist())
    embed = "embed", model_file, path, "--column=text", "--id-column=about.key", "-o"
    cli(*embed, "a.w2v")
    assert cli("neighbours", "a.w2v", "007", "-k1").rows[0][2] == IDS[3]
    cli(*embed, "a.parquet")
    assert pq.read_table("a.parquet").to_pydict() == {"vector": documents.vectors.tolist(), "id": IDS}
    assert [row[-1] for row in cli(*embed, "-").rows] == IDS
    assert "'a b'" in cli(*embed, "a.vec", status=1).err
    with pytest.raises(DataError, match="twice"):
        model.embed(table(".csv", 2), column="text", id_column="about.key")


def test_a_label_is_given_whatever_its_rank(classifier):
    everything = list(classifier.classify_rows(TEXTS, 3))
    assert list(classifier.classify_rows(TEXTS, label="pets")) == [
        row for row in everything if row[2] in ("pets", None)
    ]
    with pytest.raises(w2v_hs.UnknownWordError, match="'pets'"):
        classifier.classify(TEXTS, label="pet")


@pytest.mark.parametrize(
    "name, column, kept, dropped",
    [
        ("a.txt", None, "__label__x  king\ufeff queen \r\n", "paris\r\n\r\n"),
        (
            "a.jsonl",
            "text",
            '{"n": 1.50,  "text": "\\u006bing\ufeff"} \r\n',
            '{"text": "paris"}\n\n{"n": 1}\n',
        ),
        ("a.csv", "text", '1,"king\n""queen"""\n', "2,paris\n"),
    ],
)
def test_kept_rows_keep_their_bytes(classifier, name, column, kept, dropped):
    header = "n,text\n" * (name == "a.csv")
    path = write(name, header + (dropped + kept) * 50_000)
    assert classifier.filter(path, "people", f"kept-{name}.zst", column=column) == 50_000
    assert zstd.decompress(Path(f"kept-{name}.zst").read_bytes()).decode() == header + kept * 50_000


def test_kept_parquet_keeps_its_types(classifier):
    assert classifier.filter(table(".parquet"), ["people", "pets"], "kept.parquet", column="text") == 2
    assert pq.read_table("kept.parquet") == pq.read_table("rows.parquet").take([0, 3])
    assert classifier.filter("rows.parquet", "pets", "kept.parquet", column="text", threshold=0.0) == 3


def test_filtering_refuses_what_it_cannot_keep_whole_and_leaves_no_file(classifier):
    write("bad.jsonl", '{"text": "king"}\n' * 200_000 + '{"text": \n')
    with pytest.raises(DataError, match=r"bad\.jsonl, line 200,001"):
        classifier.filter("bad.jsonl", "people", "kept.jsonl", column="text")
    with pytest.raises(SettingsError, match=r"use \.jsonl"):
        classifier.filter(table(".jsonl"), "people", "kept.csv", column="text")
    with pytest.raises(DataError, match="differ"):
        classifier.filter([table(".jsonl"), table(".csv")], "people", "kept.txt", column="text")
    assert listing() == ["bad.jsonl", "rows.csv", "rows.jsonl"]


def test_from_events_to_picks_for_every_user(cli):
    events = [
        (user, f"item {(user + n) % 9}", f"2024-05-0{n + 1} 10:00") for user in range(60) for n in range(3)
    ]
    write(
        "events.csv", "user,sku,when\n" + "".join(f"0{user},{item},{when}\n" for user, item, when in events)
    )
    sessions = "sessions", "events.csv", "--user=user", "--item=sku", "--time=when", "--gap=none", "-o"
    cli(*sessions, "histories.parquet"), cli(*sessions, "clicks.txt")
    first = {"user": "00", "start": "2024-05-01T10:00:00", "items": ["item 0", "item 1", "item 2"]}
    assert pq.read_table("histories.parquet").to_pylist()[0] == first
    cli("train", "clicks.txt", "--preset=items")
    asked = "recommend", "clicks.w2v", "--from=histories.parquet", "--column=items", "--id-column=user", "-k1"
    cli(*asked, "--candidates", write("stock.txt", "item 1\n"), "-o", "picks.parquet")
    picks = pq.read_table("picks.parquet").to_pydict()
    assert picks["id"] == [f"0{user}" for user in range(60)]
    assert picks["word"][:3] == [None, None, "item 1"]


@pytest.mark.parametrize(
    "command", ["info {}", "explain {} queen --given king", "clusters {} -k3", "vocab {}.txt"]
)
def test_every_table_can_be_parquet(cli, model, command):
    model.save("a.w2v"), write("a.w2v.txt", "a b\n" * 9)
    cli(*command.format("a.w2v").split(), "-o", "a.parquet")
    assert len(pq.read_table("a.parquet")) == len(cli(*command.format("a.w2v").split()).rows)


def test_zst_files_are_read_whole_or_refused(model):
    frames = zstd.compress(b"king queen\n") * 3
    assert np.array_equal(model.embed(write("a.txt.zst", frames)), model.embed(["king queen"] * 3))
    for damaged in frames[:-2], frames + b"trailing":
        with pytest.raises(DataError, match="damaged"):
            model.embed(write("a.txt.zst", damaged))
