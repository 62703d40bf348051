"""The same training job as a command for each installed tool. Each uses its own rate and subsampling."""

import shutil
from dataclasses import dataclass

from benchmarks.harness import has_peer, python


@dataclass
class Job:
    corpus: str
    arch: str = "skipgram"
    objective: str = "hs"
    dim: int = 100
    window: int = 5
    epochs: int = 1
    threads: int = 1
    min_count: int = 5
    source: str = "file"
    """Or "gzip" or "iterable", which only gensim shares."""

    def commands(self):
        found = {"w2v-hs": self.ours()}
        if has_peer("gensim"):
            found["gensim"] = self.gensim()
        if shutil.which("word2vec") and self.source == "file":
            found["C tool"] = self.c_tool()
        return found

    def ours(self):
        names = "arch", "objective", "dim", "window", "epochs", "threads", "min_count"
        options = {name: getattr(self, name) for name in names}
        setup = f"import w2v_hs; train = w2v_hs.train; corpus = {self._corpus}"
        return python(setup, f"model = train(corpus, **{options})", "t = model.summary.seconds['epochs']")

    def gensim(self):
        hs = self.objective == "hs"
        options = {
            "sg": int(self.arch == "skipgram"),
            "hs": int(hs),
            "negative": 0 if hs else 5,
            "vector_size": self.dim,
        }
        options |= {"window": self.window, "workers": self.threads, "min_count": self.min_count}
        corpus = f"LineSentence({self.corpus!r})" if self.source == "gzip" else self._corpus
        source = f"{{{'corpus_file' if self.source == 'file' else 'corpus_iterable'!r}: {corpus}}}"
        return python(
            f"from gensim.models.word2vec import *; source = {source}\n"
            f"model = Word2Vec(**{options}); model.build_vocab(**source)",
            f"model.train(**source, epochs={self.epochs}, total_words=model.corpus_total_words)",
        )

    def c_tool(self):
        objective = "-hs 1 -negative 0" if self.objective == "hs" else "-hs 0 -negative 5"
        return (
            f"word2vec -train {self.corpus} -cbow {int(self.arch == 'cbow')} {objective} -size {self.dim} "
            f"-window {self.window} -iter {self.epochs} -threads {self.threads} -min-count {self.min_count} "
            "-binary 1 -output /dev/null"
        )

    @property
    def _corpus(self):
        return (
            f"[line.split() for line in open({self.corpus!r})]"
            if self.source == "iterable"
            else repr(self.corpus)
        )
