"""The manual's examples run, and its generated parts are current."""

import gzip
import http.server
import re
import shutil
import subprocess
import threading
from compression import zstd
from functools import partial
from pathlib import Path

import clicks
import download
import make_sample
import numpy as np
import pytest
import write_reference
from benchmarks import report
from helpers import LINES, QUESTIONS, ROOT, SAMPLE, write

import w2v_hs
from w2v_hs import settings

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    found = re.findall(f"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)
    assert found
    return found


def shell(script):
    result = subprocess.run(
        ["bash", "-e", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_page(name):
    return shell("".join(blocks(name, "sh")))


def missing(parts, text):
    return [part for part in parts if part not in text]


def anchors(path):
    headings = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@needs_bash
def test_readme_session():
    """Its first two commands make a virtual environment, so .ci/run runs those."""
    shutil.copytree(ROOT / "data", "data", ignore=shutil.ignore_patterns("downloads"))
    shell(blocks("README.md", "sh")[0].rpartition(".venv/bin/")[2])
    commands = re.findall(r"^\$ (.*)", blocks("README.md", "console")[0], re.MULTILINE)
    assert "queen" in shell("\n".join(commands))


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/classifiers.md"])
def test_python_examples(name, capsys):
    write("data/sample.txt", SAMPLE.read_bytes())
    for code in blocks(name, "python"):
        exec(code, {})
    assert "queen" in capsys.readouterr().out


@needs_bash
def test_shell_completion():
    assert "w2v-hs" in shell(blocks("README.md", "sh")[2] + "complete -p")


@pytest.fixture
def files(model):
    """The files that several pages take for granted."""
    for name in "corpus.w2v", "old.w2v", "new.w2v":
        model.save(name)
    model.save("glove.txt", format="glove")
    write("corpus.txt", "\n".join(LINES[:3000]))


@needs_bash
def test_training_page(files):
    prose = "".join(f"{line.capitalize()}.\n" for line in LINES).replace("paris", "New York")
    write("articles/a.txt.gz", gzip.compress(prose.encode()))
    write("chinese.txt", ("中国的首都是北京。\n法国的首都是巴黎。\n" * 500).encode("gb18030"))
    write("today.txt", "the king met a stranger\n" * 10)
    output = run_page("docs/training.md")
    assert missing(["New York\t1\t", "中国\t1\t", "queeen\t1\t", "\n1-100\t100\t"], output) == []
    assert "stranger" in w2v_hs.load("corpus.w2v")


@needs_bash
def test_vectors_page(files, model):
    write("questions-words.txt", QUESTIONS.read_bytes())
    write("reviews.csv", "id,text\n1,the king\n2,\n")
    model.save("news.w2v")
    write("news.csv", "url,text\n/a,king queen\n/b,paris\n/c,king\n")
    assert missing(["woman\t1\tqueen", "/c\t1\t/a"], run_page("docs/vectors.md")) == []
    assert np.array_equal(np.load("reviews.npy"), model.embed(["the king", ""]))
    assert all(Path(name).exists() for name in ("words.png", "glove.bin", "projector.metadata.tsv"))


def test_scikit_learn_recipe(files, capsys):
    """The recipes for PyTorch and spaCy need libraries too large to install for every test run."""
    exec(blocks("docs/vectors.md", "python")[0], {})
    assert "people" in capsys.readouterr().out


@needs_bash
def test_probabilities_page(files):
    assert run_page("docs/probabilities.md").splitlines()[-1].startswith("correction")


@needs_bash
def test_classifiers_page():
    for name in "train.txt", "test.txt", "new.txt":
        write(name, "__label__baking bread is flat\n__label__eggs boil them\n" * 20)
    w2v_hs.train_classifier(["the bread", "das brot"] * 20, ["en", "de"] * 20).save(
        "lid.176.ftz", format="model"
    )
    write("crawl.jsonl.zst", zstd.compress(b'{"text": "das brot"}\n{"text": "the bread"}\n'))
    assert run_page("docs/classifiers.md").splitlines()[-1].startswith("1\tbaking")
    assert zstd.decompress(Path("english.jsonl.zst").read_bytes()) == b'{"text": "the bread"}\n'


@needs_bash
def test_recommendations_page():
    for name, items in ("events.csv", 100), ("today.csv", 120):
        sessions = enumerate(clicks.sessions(items, 1000, 10))
        write(
            name,
            "user,sku,when\n" + "".join(f"{n},{item},{10**9 + n}\n" for n, own in sessions for item in own),
        )
    write("edges.txt", "".join(f"node-{n} node-{n * 7 % 50}\n" for n in range(50)))
    write("in-stock.txt", "SKU-17\nSKU-18\n")
    output = run_page("docs/recommendations.md")
    assert missing(["SKU-7\t1\tSKU-17", "node-1\t1\t", "co-occurrence"], output) == []
    assert len(Path("next.csv").read_text(encoding="utf-8").splitlines()) == 1 + 20 * 100
    assert len(Path("picks.csv").read_text(encoding="utf-8").splitlines()) == 1 + 10 * 1000
    assert "SKU-119" in w2v_hs.load("shop.w2v")


@needs_bash
def test_files_page():
    write("reviews.csv", "id,title,text\n" + "1,Good!,It works.\n" * 50)
    run_page("docs/files.md")
    assert sorted(w2v_hs.load("reviews.w2v").words) == ["good", "it", "works"]


def test_the_manual_stays_short():
    pages = [path.read_text(encoding="utf-8") for path in MANUAL if path.name != "commands.md"]
    assert len(pages) <= 13
    assert sum(len(text.split()) for text in pages) <= 13_000


def test_an_abridged_table_keeps_its_rows_and_gains_every_loss():
    before = "<!-- commands -->\n\n| shown | 9.0x |\n\n<!-- end -->"
    table = [["Seconds", "Ratio"], ["shown", "8.0x"], ["won", "5.0x"], ["lost", "0.9x"]]
    assert report.with_table(before, "commands", table) == (
        "<!-- commands -->\n\n| Seconds | Ratio |\n| --- | ---: |\n"
        "| shown | 8.0x |\n| lost | 0.9x |\n\n<!-- end -->"
    )


def test_command_reference_is_current_and_every_command_has_an_example():
    reference = page("docs/commands.md")
    assert reference == write_reference.reference(), "run scripts/write_reference.py"
    assert reference.count("\n## ") == reference.count("Example:") > 15


def test_python_page_names_the_whole_api():
    names = {*w2v_hs.__all__, *dir(w2v_hs.Model), *dir(w2v_hs.Classifier)} - {"neighbors"}
    named = re.findall(r"`(\w+)[`(]", page("docs/python.md"))
    assert missing(sorted(name for name in names if name[0] != "_"), named) == []


def test_stated_limits_are_the_real_ones():
    limits = page("docs/files.md").partition("## Limits")[2]
    for row, limit in (
        ("token", settings.MAX_TOKEN_BYTES),
        ("--dim", settings.MAX_DIM),
        ("--window", settings.MAX_WINDOW),
    ):
        assert re.search(rf"{row}[^|]*\| {limit:,} ", limits)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", path.read_text(encoding="utf-8")):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_sample_is_what_its_script_makes():
    make_sample.write(Path())
    for path in SAMPLE, QUESTIONS:
        assert Path(path.name).read_text() == path.read_text()
    assert SAMPLE.stat().st_size < 1e6


def test_download_from_a_local_server(monkeypatch):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, destination):
            destination.write(source.read().replace(b"lost on the way", b""))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in download.SOURCES:
        write(f"site/{name}", name)
    write("site/simlex999.txt", "partly lost on the way")
    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory="site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        arguments = ["got", "--mirror", f"http://127.0.0.1:{server.server_port}"]
        with pytest.raises(SystemExit, match=r"simlex999\.txt"):
            download.main(arguments)
        assert len(list(Path("got").iterdir())) == 3
        write("site/simlex999.txt", "simlex999.txt")
        download.main(arguments)
        server.shutdown()
    assert {path.name: path.read_text() for path in Path("got").iterdir()} == {
        name: name for name in download.SOURCES
    }
