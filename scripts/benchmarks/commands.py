"""Every other command, as a whole process and as a Python call, beside the nearest thing in a peer."""

import re
import shutil
from statistics import median

from benchmarks.harness import OURS, has_peer, measure, python, ratio

_FILES = re.compile(r"\b(?!out\.)[\w-]+\.(?:txt|csv|w2v|kv|vec|bin|model)\b(?<!questions-words.txt)")
_CALLS = 2000


def _gensim(code):
    return "gensim", python(
        "from gensim.models import *; from gensim.models.word2vec import LineSentence", code
    )


def _keyed(stem, code):
    return _gensim(f"k = KeyedVectors.load('{stem}.kv', mmap='r')\n{code}")


def _c_vocab(corpus):
    return "C tool", f"word2vec -train {corpus} -save-vocab out.txt -debug 0"


def _rows(bench):
    """A name, our command, our Python call (`m` is the command's model), and the peer."""
    questions = bench.sets / "questions-words.txt"
    score = _gensim("Word2Vec.load('gensim.model').score(LineSentence('5m.txt'))")
    for size, corpus in ("100 KB", "100kb.txt"), ("100 MB", "full.txt"), ("1 GB", "1gb.txt"):
        yield f"`vocab`, {size}", f"vocab {corpus}", f"vocab('{corpus}')", _c_vocab(corpus)
    yield "`vocab`, Cyrillic, 190 MB", "vocab cyrillic.txt", "vocab('cyrillic.txt')", _c_vocab("cyrillic.txt")
    words = "vocab('full.txt', tokenizer='words', lowercase=True)"
    yield "`vocab`, `words`, lower case", "vocab full.txt --tokenizer=words --lowercase", words, None
    yield (
        "`phrases`, 100 MB",
        "phrases full.txt",
        "phrases('full.txt')",
        _gensim("Phrases(LineSentence('full.txt')).freeze()"),
    )
    for name, suffix, binary in ("text", "vec", False), ("binary", "bin", True):
        peer = _keyed("full", f"k.save_word2vec_format('out.{suffix}', binary={binary})")
        yield f"`export`, {name}", f"export full.w2v -o out.{suffix}", f"m().save('out.{suffix}')", peer
        peer = _gensim(f"KeyedVectors.load_word2vec_format('full.{suffix}', binary={binary})")
        yield f"`info` on {name} vectors", f"info full.{suffix}", "m()", peer
    for size, stem in ("500 words", "100kb"), ("69,000 words", "full"), ("1M words x 300", "million"):
        word = "king" if stem == "million" else "the"
        yield (
            f"`neighbours`, {size}",
            f"neighbours {stem}.w2v {word}",
            f"m().neighbours('{word}')",
            _keyed(stem, f"k.most_similar('{word}')"),
        )
    peer = _keyed("full", "for word in k.index_to_key: k.most_similar(word, topn=20)")
    yield (
        "`neighbours --all -k 20`",
        "neighbours full.w2v --all -k 20",
        "for _ in m().neighbours_of(k=20): pass",
        peer,
    )
    peer = _keyed("full", "k.most_similar(['king', 'woman'], ['man'])")
    yield "`analogy`", "analogy full.w2v man king woman", "m().analogy('man', 'king', 'woman')", peer
    yield (
        "`similarity`",
        "similarity full.w2v man king",
        "m().similarity('man', 'king')",
        _keyed("full", "k.similarity('man', 'king')"),
    )
    peer = _keyed("full", f"k.evaluate_word_analogies('{questions}', restrict_vocab=30000)")
    yield (
        "`evaluate`, Google set",
        f"evaluate full.w2v {questions} --restrict=30000",
        f"m().evaluate('{questions}', restrict=30000)",
        peer,
    )
    yield (
        "`score --raw`, 5M tokens",
        "score 3m.w2v 5m.txt --raw",
        "list(m().score('5m.txt', raw=True))",
        score,
    )
    yield "`score`, 5M tokens", "score 3m.w2v 5m.txt", "list(m().score('5m.txt'))", score
    peer = _gensim("Word2Vec.load('cbow.model').score(LineSentence('5m.txt'))")
    yield "`score --raw`, CBOW", "score cbow.w2v 5m.txt --raw", "list(m().score('5m.txt', raw=True))", peer
    yield "`score`, CBOW", "score cbow.w2v 5m.txt", "list(m().score('5m.txt'))", peer
    yield "`score --summary`", "score 3m.w2v 5m.txt --summary", "m().score_summary('5m.txt')", None
    update = "g = Word2Vec.load('gensim.model'); g.build_vocab(corpus_file='5m.txt', update=True)\n"
    update += "g.train(corpus_file='5m.txt', total_words=g.corpus_total_words, epochs=1); g.save('out.model')"
    yield (
        "`update`, 5M tokens, 1 epoch",
        "update 3m.w2v 5m.txt --epochs=1 -o out.w2v",
        "update(m(), '5m.txt', epochs=1, output='out.w2v')",
        _gensim(update),
    )
    yield "`predict`", "predict full.w2v king", "m().predict('king')", None
    yield "`explain`", "explain full.w2v queen --given=king", "m().explain('queen', 'king')", None
    yield "`sample -n 1000000`", "sample full.w2v king -n 1000000", "m().sample('king', 10**6)", None
    yield "`clusters -k 500`", "clusters full.w2v -k 500", "m().clusters(500)", None
    yield (
        "`plot words`",
        "plot words full.w2v king paris -o out.png",
        "m().plot_words(['king', 'paris'], output='out.png')",
        None,
    )
    yield from _rows_by_size()
    yield "`--help`", "--help", None, None


def _rows_by_size():
    for size, stem in ("100 KB", "100kb"), ("100 MB", "paragraphs"):
        peer = python(
            "import fasttext",
            "f = fasttext.load_model('fasttext.model')\n"
            f"for line in open('{stem}.txt'): f.get_sentence_vector(line[:-1])",
        )
        yield (
            f"`embed`, {size}",
            f"embed 3m.w2v {stem}.txt -o out.npy",
            f"m().embed(Path('{stem}.txt'))",
            ("fastText", peer),
        )
    for size, stem, other in ("500 words", "100kb", "100kb"), ("69,000 words", "full", "first-half"):
        yield f"`compare`, {size}", f"compare {stem}.w2v {other}.w2v", f"compare(m(), '{other}.w2v')", None
        yield (
            f"`export --subwords`, {size}",
            f"export {stem}.w2v --subwords -o out.w2v",
            "m().save('out.w2v', subwords=True)",
            None,
        )
        yield f"`recommend`, {size}", f"recommend {stem}.w2v the", "m().recommend('the')", None
    yield "`neighbours` of an unknown word", "neighbours subwords.w2v kingg", "m().neighbours('kingg')", None
    for size, name in ("10,000", "10000-events.csv"), ("50M", "50000000-events.csv"):
        call = f"sessions('{name}', user='user', item='item', time='time', output='out.txt')"
        yield f"`sessions`, {size} events", f"sessions {name} --user=user --item=item --time=time", call, None
    for size, name in ("1,000", "1000-edges.txt"), ("1M", "1000000-edges.txt"):
        yield (
            f"`walks`, {size} edges",
            f"walks {name} --walks=10",
            f"walks('{name}', walks=10, output='out.txt')",
            None,
        )


def beside_peers(bench):
    yield "Seconds", "Command", "Python call", "Peer", "Peer's process", "Ratio", "Peer's call", "Ratio"
    for name, command, call, peer in bench.wanted(_rows(bench)):
        peer = (
            peer
            if peer and (shutil.which("word2vec") if peer[0] == "C tool" else has_peer(peer[0].lower()))
            else None
        )
        files = [bench.input(file) for file in _FILES.findall(f"{command} {peer}")]
        commands = {"command": f"{OURS} {command} > /dev/null"}
        if call:
            commands["call"] = python(
                f"from pathlib import Path; from w2v_hs import *; m = lambda: load({files[0]!r})", call
            )
        measure(commands["command"])  # compile, and warm the file cache
        runs = bench.alternate(commands | ({"peer": peer[1]} if peer else {}))
        whole, inner = (
            {tool: [getattr(one, figure) for one in runs[tool]] for tool in runs}
            for figure in ("seconds", "inner")
        )
        row = [name, f"{median(whole['command']):.2f}", f"{median(inner['call']):.3f}" if call else ""]
        if peer:
            row += [peer[0], f"{median(whole['peer']):.2f}", f"{ratio(whole['peer'], whole['command']):.1f}x"]
        if peer and peer[0] != "C tool":
            row += [f"{median(inner['peer']):.3f}", f"{ratio(inner['peer'], inner['call']):.1f}x"]
        yield *row, *[""] * (8 - len(row))


def lookups(bench):
    """Calls in a loop, on a model that is already open."""
    yield "Microseconds a call", "w2v-hs", "gensim", "Ratio"
    rows = [
        ("`word in model`", "full", "'the' in m", "'the' in k"),
        ("`model[word]`", "full", "m['the']", "k['the']"),
        ("`similarity`", "full", "m.similarity('the', 'of')", "k.similarity('the', 'of')"),
        ("`model[list]` of 3", "full", "m[['the', 'of', 'a']]", "k[['the', 'of', 'a']]"),
        ("`index`", "full", "m.index('the')", "k.get_index('the')"),
        (
            "`embed`, one text",
            "full",
            "m.embed('the king of spain')",
            "k.get_mean_vector('the king of spain'.split())",
        ),
        ("`neighbours` of a vector", "100kb", "m.neighbours(m['the'])", "k.similar_by_vector(k['the'])"),
        ("`neighbours`, 500 words", "100kb", "m.neighbours('the')", "k.most_similar('the')"),
        ("`neighbours`, 69,000 words", "full", "m.neighbours('the')", "k.most_similar('the')"),
    ]
    for name, stem, *calls in bench.wanted(rows):
        setups = (
            f"import w2v_hs; m = w2v_hs.load({bench.input(f'{stem}.w2v')!r})",
            f"from gensim.models import *; k = KeyedVectors.load({bench.input(f'{stem}.kv')!r})",
        )
        commands = {
            setup: python(f"{setup}\nfor _ in range(20): {call}", f"for _ in range({_CALLS}): {call}")
            for setup, call in zip(setups, calls, strict=True)
        }
        ours, theirs = ([one.inner for one in runs] for runs in bench.alternate(commands).values())
        each = (f"{1e6 * median(seconds) / _CALLS:.2f}" for seconds in (ours, theirs))
        yield name, *each, f"{ratio(theirs, ours):.1f}x"


def growth(bench):
    yield "Whole process", "Seconds", "Peak MB", "Ten times the input: seconds", "Peak MB"
    rows = [
        (
            "`train --tree huffman --epochs 4`, 100 MB",
            "train {} --tree=huffman --epochs=4 -o out.w2v",
            "full.txt",
            "1gb.txt --min-count=50",
        ),
        ("`phrases`, 100 MB", "phrases {}", "full.txt", "1gb.txt --min-count=50"),
        ("`vocab`, 1M distinct tokens", "vocab {}", "1000000-distinct.txt", "10000000-distinct.txt"),
        (
            "`train`, 500,000 words, 1 epoch",
            "train {} --min-count=1 --epochs=1 -o out.w2v",
            "500000-distinct.txt",
            "5000000-distinct.txt",
        ),
    ]
    for name, command, *sizes in bench.wanted(rows):
        for size in sizes:
            bench.input(size.split()[0])
        measure(f"{OURS} {command.format(bench.input('100kb.txt'))} > /dev/null")  # compile
        runs = [measure(f"{OURS} {command.format(size)} > /dev/null") for size in sizes]
        yield name, *(figure for run in runs for figure in (f"{run.seconds:.1f}", f"{run.megabytes:.0f}"))


def tables(bench):
    yield "`vocab`, 1 GB", "Seconds", "Against plain text", "Peak MB"
    names = {
        "Plain text": "1gb-paragraphs.txt",
        "CSV": "1gb.csv",
        "JSON Lines": "1gb.jsonl",
        "Parquet": "1gb.parquet",
    }
    commands = {
        name: f"{OURS} vocab {bench.input(file)} {'--column=text' * (name != 'Plain text')} > /dev/null"
        for name, file in names.items()
    }
    runs = bench.alternate(commands)
    seconds = {name: [one.seconds for one in measured] for name, measured in runs.items()}
    for name, own in seconds.items():
        memory = max(one.megabytes for one in runs[name])
        yield name, f"{median(own):.1f}", f"{ratio(own, seconds['Plain text']):.1f}x", f"{memory:.0f}"
