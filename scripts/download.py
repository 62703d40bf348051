"""Download text8 and the usual evaluation sets, which are not part of this project.

text8: Matt Mahoney's first 100 MB of cleaned English Wikipedia (CC BY-SA). questions-words.txt:
Mikolov et al. 2013. wordsim353.tsv: Finkelstein et al. 2002. simlex999.txt: Hill et al. 2015.
"""

import argparse
import http.client
import shutil
import sys
import urllib.request
from pathlib import Path

from w2v_hs import Error
from w2v_hs.storage.outputs import create

_TEST_DATA = "https://raw.githubusercontent.com/piskvorky/gensim/4.3.3/gensim/test/test_data"
SOURCES = {
    "text8.zip": "https://mattmahoney.net/dc",
    "questions-words.txt": _TEST_DATA,
    "wordsim353.tsv": _TEST_DATA,
    "simlex999.txt": _TEST_DATA,
}


def download(url, path):
    """A download that breaks off leaves no file."""
    request = urllib.request.Request(url, headers={"User-Agent": "w2v-hs"})
    with urllib.request.urlopen(request, timeout=60) as response, create(path) as file:
        shutil.copyfileobj(response, file)
        if response.length:
            raise http.client.IncompleteRead(b"", response.length)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("data/downloads"))
    parser.add_argument("--mirror", metavar="URL", help="a folder on the web that holds all four files")
    options = parser.parse_args(arguments)
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, home in SOURCES.items():
        path, url = options.folder / name, f"{(options.mirror or home).rstrip('/')}/{name}"
        try:
            if not path.exists():
                download(url, path)
        except (OSError, http.client.HTTPException, Error) as error:
            sys.exit(f"Cannot download {url}: {error}")
        print(path)


if __name__ == "__main__":
    main()
