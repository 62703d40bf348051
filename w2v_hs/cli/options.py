"""Arguments and options that several commands share."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from w2v_hs.cli.messages import silence
from w2v_hs.settings import ENCODING, ENCODING_ERRORS, FITTED, PRESETS, STRICT, TOP_K, Options, Settings, flag
from w2v_hs.storage.streams import STANDARD_STREAM

if TYPE_CHECKING:
    from w2v_hs.storage.reader import Reader

Decorator = Callable[[Any], Any]


class _FileName(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # an unset shell variable, which Path would take for the working folder
            self.fail("the name is empty.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _FileName(path_type=Path, allow_dash=True, readable=False)
COUNT = click.IntRange(min=1)


def several(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def settings(*names: str) -> Decorator:
    """Options for these `Settings`, or for all. One that is not given is None, so presets can fill it."""
    options = []
    for setting in fields(Settings):
        if setting.name not in (names or Options.__annotations__):
            continue
        kind, text = setting.metadata["kind"], setting.metadata["help"]
        name = flag(setting.name)
        if kind is bool:
            name += f"/--no-{name[2:]}" if any(setting.name in preset for preset in PRESETS.values()) else ""
            options.append(click.option(name, is_flag=True, default=None, help=text))
        else:
            default = "to suit the corpus" if setting.name in FITTED else setting.default
            text += "" if default is None else f"  [default: {default}]"
            kind = click.Choice(kind) if isinstance(kind, tuple) else kind
            options.append(click.option(name, type=kind, help=text))
    return several(*options)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user gave, so that the API's defaults stand for the rest."""
    return {name: value for name, value in options.items() if value not in (None, ())}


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
        refuse(chosen, chosen.keys() & {"label_column", "label_separator"}, "needs a classifier")
    return given(chosen)


def refuse_inputs_as_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    from w2v_hs.storage.outputs import check_writable

    for output in filter(None, outputs):
        check_writable(output, inputs)


def take_reader(chosen: dict[str, Any]) -> "Reader":
    """Remove the options of reading from those chosen, for a command that reads a file itself."""
    from w2v_hs.storage.reader import Reader, Reading

    return Reader.of(**given({name: chosen.pop(name, None) for name in Reading.__annotations__}))


def read_words(path: Path | None, reader: "Reader") -> list[str] | None:
    from w2v_hs.storage import lists

    return None if path is None else lists.read_words(path, reader)


def piped_lines(reader: "Reader") -> Iterator[Iterable[str]]:
    """The lines of standard input that are not blank, in batches as they arrive."""
    from w2v_hs.storage.inputs import line_batches, open_members

    for member in open_members(STANDARD_STREAM):
        yield from line_batches(member, reader.encoding)


def expand_patterns(_context: object, _parameter: object, paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """Windows shells leave * to the program. Click would expand it in queries too, so we do it for files."""
    if os.name != "nt":
        return paths
    found = ([path] if path.exists() else sorted(glob.glob(str(path))) or [path] for path in paths)  # noqa: PTH207
    return tuple(Path(path) for matches in found for path in matches)


model = click.argument("model", type=PATH)
corpus = click.argument("corpus", type=PATH, nargs=-1, required=True, callback=expand_patterns)
output = click.option("-o", "--output", type=PATH, default="-", help="[default: standard output]")
encoding_errors = click.option(
    "--encoding-errors",
    type=click.Choice(ENCODING_ERRORS),
    help=f"What to do with bytes that do not decode.  [default: {STRICT}]",
)
encoding = several(
    click.option(
        "--encoding",
        default=ENCODING,
        show_default=True,
        metavar="NAME",
        help="The encoding of the input files.",
    ),
    encoding_errors,
)
column = click.option(
    "--column",
    multiple=True,
    metavar="NAME",
    help="Read this column of a CSV, TSV, JSON Lines or Parquet file. In a file with no header, "
    "give its position, from 1. Repeatable.",
)
separator = click.option(
    "--separator", metavar="TEXT", help="What parts a table's fields, or none.  [default: as its rows show]"
)
decoding = several(separator, encoding)
reading = several(column, decoding)
labelling = several(
    click.option(
        "--label-column",
        multiple=True,
        metavar="NAME",
        help="The column of labels. Given several times, columns of 0 and 1 that are each a label.",
    ),
    click.option(
        "--label-separator",
        metavar="TEXT",
        help="What parts the labels in a cell, or none.  [default: to suit the data]",
    ),
)
threads = click.option("--threads", type=int, help="[default: all available]")
top_k = click.option(
    "-k", type=COUNT, default=TOP_K, show_default=True, metavar="N", help="How many answers."
)
candidates = click.option("--candidates", type=PATH, help="Answer only with these words, one a line.")
restrict = click.option(
    "--restrict", type=COUNT, metavar="N", help="Answer only with the N most frequent words."
)
raw = click.option("--raw", is_flag=True, help="The plain path product, not corrected for subsampling.")
phrases = click.option("--phrases", type=PATH, help="Join the phrases in this UTF-8 file while reading.")
quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda _context, _option, on: silence(everything=False) if on else None,
    help="Show only warnings and errors.",
)
