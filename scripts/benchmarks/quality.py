"""How good the vectors and the probabilities are."""

from statistics import mean, median

from benchmarks.harness import in_child, in_children

SCORES = "Analogies", "WordSim-353", "SimLex-999"


def score(model, sets):
    analogies = model.evaluate(sets / "questions-words.txt", restrict=30_000)[-1].value
    return analogies, *(model.evaluate(sets / name)[0].value for name in ("wordsim353.tsv", "simlex999.txt"))


def score_file(path, sets):
    import w2v_hs

    return score(w2v_hs.load(path), sets)


def format_scores(runs):
    analogies, wordsim, simlex = map(mean, zip(*runs, strict=True))
    return f"{analogies:.1%}", f"{wordsim:.3f}", f"{simlex:.3f}"


def train_and_score(corpus, sets, options):
    """With the extra option `interleave`, the threads are simulated."""
    from interleaving import InterleavedTeam

    import w2v_hs

    if options.pop("interleave", False):
        options["threads"] = InterleavedTeam(options["threads"])
    model = w2v_hs.train(corpus, **options)
    return score(model, sets), model.summary.seconds["total"]


def _compare(bench, corpus, rows):
    yield "Settings", *SCORES, "Seconds"
    rows = bench.wanted(rows)
    in_child(train_and_score, bench.input("1m.txt"), bench.sets, {"epochs": 1})  # compile
    jobs = [
        (bench.input(corpus), bench.sets, options | {"seed": seed + 1})
        for seed in range(bench.repeats)
        for _, options in rows
    ]
    results = in_children(train_and_score, jobs)
    for number, (name, _) in enumerate(rows):
        scores, seconds = zip(*results[number :: len(rows)], strict=True)
        yield name, *format_scores(scores), f"{median(seconds):.1f}"


def variants(bench):
    rows = [
        ("Skip-gram, Huffman tree", {"tree": "huffman"}),
        ("Skip-gram, balanced tree", {"tree": "balanced"}),
        ("Skip-gram, negative sampling", {"objective": "negative"}),
        ("CBOW, learned tree", {"arch": "cbow"}),
        ("CBOW, Huffman tree", {"arch": "cbow", "tree": "huffman"}),
        ("CBOW, learned tree, `--context sum`", {"arch": "cbow", "context": "sum"}),
        ("CBOW, negative sampling", {"arch": "cbow", "objective": "negative"}),
    ]
    return _compare(bench, "full.txt", rows)


def _blend_scores(name, sets):
    import w2v_hs

    models = [w2v_hs.train(name, seed=seed) for seed in (1, 2, 3)]
    plain = [w2v_hs.Model(model._trained.plain_vectors) for model in models]
    for number, model in enumerate(plain + models):
        model.save(f"{number}.bin")
    return [[score_file(f"{number}.bin", sets) for number in range(first, first + 3)] for first in (0, 3)]


def small_corpus(bench):
    yield "Tokens", "Contexts blended in", *SCORES
    for size in "500k", "1m", "5m":
        plain, blended = in_child(_blend_scores, bench.input(f"{size}.txt"), bench.sets)
        yield size, "No", *format_scores(plain)
        yield size, "Yes", *format_scores(blended)


def _calibrate(arch):
    import w2v_hs

    whole, half = (w2v_hs.train(corpus, arch=arch) for corpus in ("full.txt", "first-half.txt"))
    summaries = (
        whole.score_summary("full.txt"),
        whole.score_summary("full.txt", raw=True),
        half.score_summary("second-half.txt"),
    )
    return [[f"{band.predicted / band.observed:.2f}" for band in bands[:5]] for bands in summaries]


def calibration(bench):
    yield "Predicted / observed, by rank", "1-10", "11-100", "101-1,000", "1,001-10,000", "The rest"
    for name in ("full.txt", "first-half.txt", "second-half.txt"):
        bench.input(name)
    for name, arch in ("Skip-gram", "skipgram"), ("CBOW", "cbow"):
        for case, row in zip(
            ("training text", "`--raw`", "unseen text"), in_child(_calibrate, arch), strict=True
        ):
            yield f"{name}, {case}", *row


def _update(sets, seed):
    import w2v_hs

    first = w2v_hs.train("first-half.txt", seed=seed)
    return [score(model, sets) for model in (first, w2v_hs.update(first, "second-half.txt"))]


def updates(bench):
    yield "Trained on", *SCORES
    for name in ("first-half.txt", "second-half.txt"):
        bench.input(name)
    runs = in_children(_update, [(bench.sets, seed + 1) for seed in range(bench.repeats)])
    for name, scores in zip(
        ("The first half", "Then updated with the second"),
        zip(*runs, strict=True),
        strict=True,
    ):
        yield name, *format_scores(scores)
