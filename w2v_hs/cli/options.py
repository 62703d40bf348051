"""Arguments and options that several commands share."""

import glob
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import reduce, wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

import w2v_hs
from w2v_hs.cli.console import silence
from w2v_hs.settings import ENCODING, ENCODING_ERRORS, STRICT, TOP_K, Settings, flag, given_only
from w2v_hs.storage.outputs import STANDARD_STREAM, check_writable
lazy from w2v_hs.storage.inputs import line_batches, open_members
lazy from w2v_hs.storage.reader import Reader, Reading
lazy from w2v_hs.storage.table_writer import check_table_name, table_writer, write_table

Decorator = Callable[[Any], Any]
TableRows = Iterable[Sequence[Any]]


class _FileName(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # an unset shell variable, which Path would take for the working folder
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _FileName(path_type=Path, allow_dash=True, readable=False)
COUNT = click.IntRange(min=1)


def command(*examples: str, make: Any = click.command, **details: Any) -> Decorator:
    """Declare a command, whose help is its docstring and these examples.

    A parameter called `model` becomes the first argument, and one called `table` adds -o and --json.
    """

    def declare(function: Callable[..., Any]) -> Any:
        names, help = inspect.signature(function).parameters, inspect.getdoc(function)
        function = _with_table(function) if "table" in names else function
        function = click.argument("model", type=PATH)(function) if "model" in names else function
        return make(help="\n  ".join([f"{help}\n\n\b\nExample:", *examples]), **details)(function)

    return declare


def several(*decorators: Decorator) -> Decorator:
    return lambda function: reduce(lambda done, decorator: decorator(done), reversed(decorators), function)


def option(names: str, help: str, kind: Any = str, **details: Any) -> Decorator:
    """`names` are its flags, and then perhaps a placeholder in capitals or the name of its parameter."""
    flags = [name for name in names.split() if not name[0].isupper()]
    metavar = next((name for name in names.split() if name[0].isupper()), "N" if kind is COUNT else None)
    kind = click.Choice(kind) if isinstance(kind, tuple) else kind
    details |= {"is_flag": True} if kind is bool else {"type": kind, "show_default": "[default" not in help}
    return click.option(*flags, help=help, metavar=metavar, **details)


def settings(of: type[Settings], *names: str) -> Decorator:
    """Options for these settings, or for all. One that is not given is None, so that the data can choose."""
    options = []
    for name, kind, help in of.described():
        if name in names or not names:
            negative = f"/--no-{flag(name)[2:]}" * (name in ("lowercase", "collapse_repeats"))
            options.append(option(flag(name) + negative, help, kind, default=None))
    return several(*options)


def files(name: str, placeholder: str = "", required: bool = True) -> Decorator:
    metavar = f"{placeholder}..." if placeholder else None
    return click.argument(name, metavar=metavar, type=PATH, nargs=-1, required=required, callback=_expanded)


def open_word_model(path: Path) -> w2v_hs.Model:
    if isinstance(loaded := w2v_hs.load(path), w2v_hs.Classifier):
        raise w2v_hs.DataError(f"{path} is a classifier: it predicts labels, not words. Use classify.")
    return loaded


def refuse(chosen: dict[str, Any], names: Iterable[str], reason: str) -> None:
    """Remove these options from those chosen. It is an error if the user gave one."""
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{flag(name)} {reason}.")
        del chosen[name]


def fit_to(model: Any, chosen: dict[str, Any], not_for_classifiers: Iterable[str] = ()) -> dict[str, Any]:
    """The options that were given, for a command that takes either word vectors or a classifier."""
    if hasattr(model, "classify"):
        refuse(chosen, not_for_classifiers, "does not apply to a classifier")
    else:
        refuse(chosen, chosen.keys() & {"label_column", "label_separator", "by_label"}, "needs a classifier")
    return given_only(**chosen)


def refuse_inputs_as_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    for output in filter(None, outputs):
        check_writable(output, inputs)


def take_reader(chosen: dict[str, Any]) -> Reader:
    """Remove the options of reading from those chosen, for a command that reads a file itself."""
    return Reader(**given_only(**{name: chosen.pop(name, None) for name in Reading.__annotations__}))


def piped_lines(reader: Reader) -> Iterator[Iterable[str]]:
    """The lines of standard input that are not blank, in batches as they arrive."""
    for member in open_members(STANDARD_STREAM):
        yield from line_batches(member, reader)


def _hush(_context: object, _parameter: object, is_quiet: bool) -> None:
    if is_quiet:
        silence(everything=False)


def _expanded(_context: object, _parameter: object, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """Windows shells leave * to the program. Click would expand it in queries too, so we do it for files."""
    if os.name != "nt":
        return paths
    found = ([path] if path.exists() else sorted(glob.glob(str(path))) or [path] for path in paths)  # noqa: PTH207
    return tuple(Path(path) for matches in found for path in matches)


corpus = files("corpus")
output = option("-o --output", "[default: standard output]", PATH, default="-")
encoding_errors = option("--encoding-errors", f"For undecodable bytes.  [default: {STRICT}]", ENCODING_ERRORS)
_encoding_name = option("--encoding NAME", "The encoding of the input files.", default=ENCODING)
encoding = several(_encoding_name, encoding_errors)
column = option("--column NAME", "A table's column, by name or number from 1. Repeatable.", multiple=True)
separator = option("--separator TEXT", "What parts a table's fields, or none.  [default: as its rows show]")
decoding = several(separator, encoding)
reading = several(column, decoding)
labelling = several(
    option("--label-column NAME", "The column of labels. Repeat it for columns of 0 and 1.", multiple=True),
    option("--label-separator TEXT", "What parts the labels in a cell, or none.  [default: as they show]"),
)
id_column = option("--id-column NAME", "Copy this column into each answer, as its last field.")
threads = option("--threads", "[default: all available]", int)
top_k = option("-k", "How many answers.", COUNT, default=TOP_K)
candidates = option("--candidates", "Answer only with these words, one a line.", PATH)
restrict = option("--restrict", "Answer only with the N most frequent words.", COUNT)
raw = option("--raw", "The plain path product, not corrected for subsampling.", bool)
phrases = option("--phrases", "Join the phrases in this UTF-8 file while reading.", PATH)
quiet = option("-q --quiet", "Show only warnings and errors.", bool, expose_value=False, callback=_hush)
seed = option("--seed", "", int, default=Settings.seed)
bulk_reading = several(reading, threads, quiet)


class Table(NamedTuple):
    """Where and how to write a command's rows."""

    path: Path
    as_json: bool

    def open(self, fields: Sequence[str]) -> AbstractContextManager[Callable[[TableRows], None]]:
        return table_writer(self.path, fields, self.as_json)

    def write(self, fields: Sequence[str], rows: TableRows) -> None:
        write_table(self.path, fields, rows, self.as_json)


def _with_table(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its options reach the command as one `Table`. The output may not be an input."""

    @option("-o --output", "A .csv, .tsv, .jsonl or .parquet file.", PATH, default="-")
    @option("--json as_json", "Print JSON Lines.", bool)
    @wraps(function)
    def run(output: Path, as_json: bool, **chosen: Any) -> Any:
        if not chosen.get("keep"):  # the kept rows have the format of the input
            check_table_name(output, as_json)
        values = [*(own if isinstance(own, tuple) else [own]) for own in chosen.values()]
        refuse_inputs_as_outputs([output], *(value for value in values if isinstance(value, Path)))
        return function(table=Table(output, as_json or ".jsonl" in output.suffixes[-2:]), **chosen)

    return run
