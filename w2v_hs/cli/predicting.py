"""Commands that predict labels, items and words."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

import w2v_hs
from w2v_hs.cli import options
from w2v_hs.cli.options import COUNT, PATH, Table, command, option
from w2v_hs.errors import DataError
from w2v_hs.settings import BEAM_WIDTH, SEARCHES, TOP_K, given_only
lazy from w2v_hs.storage.lists import read_words
lazy from w2v_hs.storage.reader import Reading
lazy from w2v_hs.words.scoring import Band, LineScore

_context = click.argument("context", metavar="WORD...", nargs=-1, required=True)


@command("w2v-hs classify tags.w2v new.txt -k 3", "w2v-hs classify tags.w2v in.csv --column text -o out.csv")
@options.files("files", "FILE")
@option("-k", "How many labels.  [default: 1, or all with --threshold]", COUNT)
@option("--threshold P", "Only labels with at least this probability.", float)
@option("--label NAME", "Give this label's probability, whatever its rank. Repeatable.", multiple=True)
@option("--keep NAME", "Copy rows where this label is first or over --threshold. Repeatable.", multiple=True)
@options.id_column
@options.bulk_reading
def classify(model: Path, files: tuple[Path, ...], table: Table, **chosen: Any) -> None:
    """Print each line's likeliest labels.

    FILE may be - for standard input. Any __label__ in it is ignored.
    """
    if not isinstance(classifier := w2v_hs.load(model), w2v_hs.Classifier):
        raise DataError(f"{model} holds word vectors, not a classifier. Make one with train-classifier.")
    if keep := chosen.pop("keep"):
        options.refuse(chosen, ("k", "label", "id_column"), "does not go with --keep, which copies rows")
        classifier.filter(files, keep, table.path, **given_only(**chosen))
        return
    rows = classifier.classify_rows(files, **given_only(**chosen))
    table.write(_with_id(("line", "rank", "label", "probability"), chosen), rows)


@command("w2v-hs recommend shop.w2v SKU-7 SKU-12", "w2v-hs recommend shop.w2v --all -k 20 -o next.csv")
@click.argument("items", metavar="[ITEM]...", nargs=-1)
@options.top_k
@option("--all every_item", "Answer for every item.", bool)
@option("--from FILE file", "Answer each line of this file, or each row's --column.", PATH)
@options.id_column
@options.candidates
@option("--exclude", "Never answer with these words, one a line.", PATH)
@options.reading
@options.threads
def recommend(model: Path, items: tuple[str, ...], file: Path | None, table: Table, **chosen: Any) -> None:
    """Rank the items likeliest to follow a sequence.

    The ITEMs are one sequence, oldest first. With none, each line of a pipe is a sequence.
    """
    every_item = chosen.pop("every_item")
    fields = _with_id(("query", "rank", "word", "probability"), chosen)
    if bool(items) + every_item + bool(file) not in ([1] if sys.stdin.isatty() else [0, 1]):
        raise click.UsageError("Give either items, --all, --from, or sequences through a pipe.")
    if not file:
        options.refuse(chosen, ("column", "id_column"), "needs --from")
    reading = given_only(**{name: chosen.pop(name, None) for name in (*Reading.__annotations__, "id_column")})
    reader = options.take_reader(reading | ({"column": None, "separator": None} if file else {}))
    chosen |= {name: read_words(chosen[name], reader) for name in ("candidates", "exclude")}
    recommender = options.open_word_model(model).recommender(**given_only(**chosen))
    if file:
        return table.write(fields, recommender.rows(file, **reading))
    piped = (map(str.split, lines) for lines in options.piped_lines(reader))
    batches: Iterable[Any] = [None] if every_item else [[items]] if items else piped
    with table.open(fields) as write:
        for sequences in batches:
            write(recommender.table(sequences))


@command("w2v-hs predict corpus.w2v king")
@_context
@option("-k", f"How many words.  [default: {TOP_K}, or every candidate]", COUNT)
@option("--all every_word", "The whole distribution.", bool)
@options.candidates
@option("--search", "greedy finds one word.", SEARCHES, default="exact")
@option("--width", "The width of the beam.", COUNT, default=BEAM_WIDTH)
@options.raw
@options.decoding
def predict(model: Path, k: int | None, candidates: Path | None, table: Table, **chosen: Any) -> None:
    """Rank the words likeliest to occur near these."""
    k = None if chosen.pop("every_word") else k or (None if candidates else TOP_K)
    among = read_words(candidates, options.take_reader(chosen))
    found = options.open_word_model(model).predict(k=k, candidates=among, **chosen)
    table.write(("rank", *found[0]._fields), ((rank, *row) for rank, row in enumerate(found, 1)))


@command("w2v-hs explain corpus.w2v queen --given king")
@click.argument("target")
@option("--given WORD", "A context word, or a classifier's text. Repeatable.", multiple=True, required=True)
@options.raw
def explain(model: Path, target: str, given: tuple[str, ...], table: Table, **chosen: Any) -> None:
    """Show the path to a word or a label, decision by decision.

    A word's last row corrects for subsampling. A label's rows show the words that weighed most.
    """
    loaded = w2v_hs.load(model)
    steps = loaded.explain(target, given, **options.fit_to(loaded, chosen, ["raw"]))
    rows = [step if table.as_json or step[0] is not None else ("correction", *step[1:]) for step in steps]
    table.write(steps[0]._fields, rows)


@command("w2v-hs sample corpus.w2v king -n 20 --seed 7")
@_context
@option("-n", "How many draws.", int, default=TOP_K)
@options.seed
@options.raw
def sample(model: Path, context: tuple[str, ...], table: Table, **chosen: Any) -> None:
    """Draw words at random from the distribution near these."""
    table.write(["word"], zip(options.open_word_model(model).sample(context, **chosen)))


@command("w2v-hs score corpus.w2v held-out.txt --summary")
@options.corpus
@option("--summary", "Perplexity and calibration by frequency band, not each line.", bool)
@options.id_column
@options.raw
@options.bulk_reading
def score(model: Path, corpus: tuple[Path, ...], summary: bool, table: Table, **chosen: Any) -> None:
    """Print each line's log-probability.

    It is a sum over windows, not the probability of a sentence. Divide by the predictions to compare lines.
    """
    loaded = options.open_word_model(model)
    if summary:
        options.refuse(chosen, ["id_column"], "does not go with --summary")
        table.write(Band._fields, loaded.score_summary(corpus, **given_only(**chosen)))
    else:
        table.write(_with_id(LineScore._fields, chosen), loaded.score(corpus, **given_only(**chosen)))


def _with_id(fields: Sequence[str], chosen: dict[str, Any]) -> list[str]:
    return [*fields, "id"] if chosen.get("id_column") else [*fields]
