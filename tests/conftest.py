import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SAMPLE
from hypothesis import HealthCheck, settings

import w2v_hs

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sample.w2v"
    w2v_hs.train(SAMPLE, output=path, threads=1, epochs=5, validation=SAMPLE)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return w2v_hs.load(model_file)


@pytest.fixture(scope="session")
def cbow_model():
    return w2v_hs.train(SAMPLE, arch="cbow", threads=1)


@pytest.fixture
def cli():
    """Runs the real command, checks its exit status, and that it shows no traceback."""

    def run(*arguments, status=0, input=None, env=None, **options):
        command = [sys.executable, "-m", "w2v_hs", *map(str, arguments)]
        piped = input.encode() if isinstance(input, str) else input or b""
        result = subprocess.run(
            command, input=piped, capture_output=True, env=os.environ | (env or {}), timeout=300, **options
        )
        result.out, result.err = result.stdout.decode(errors="replace"), result.stderr.decode()
        assert result.returncode == status, result.err
        assert "Traceback" not in result.err
        result.rows = [line.split("\t") for line in result.out.splitlines()]
        return result

    return run


_GENSIM_SERVER = """
import json, os, sys
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors
from gensim.test.utils import datapath
for line in sys.stdin:
    folder, code, values = json.loads(line)
    os.chdir(folder)
    globals().update(values)
    *statements, result = code.split("; ")
    exec("; ".join(statements))
    print(json.dumps(eval(result), default=lambda array: array.tolist()), flush=True)
"""


@pytest.fixture(scope="session")
def gensim():
    """Runs statements, parted by "; ", with the keywords as variables, and returns the last one's value.

    gensim has no build for our Python, so it runs in the one that GENSIM_PYTHON names.
    """
    if not (python := os.environ.get("GENSIM_PYTHON")):
        pytest.skip("needs GENSIM_PYTHON")

    def run(code, **values):
        print(json.dumps([str(Path.cwd()), code, values]), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-I", "-c", _GENSIM_SERVER], **pipes) as peer:
        yield run


@pytest.fixture(scope="session")
def datapath(gensim):
    """The path of one of gensim's sample files."""
    return lambda name: Path(gensim("datapath(name)", name=name))
