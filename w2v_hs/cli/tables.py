"""The options of every command that prints a table."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from w2v_hs.cli import options

Rows = Iterable[Sequence[Any]]


class Table(NamedTuple):
    """Where and how to write a command's rows."""

    path: Path
    as_json: bool

    def open(self, fields: Sequence[str]) -> AbstractContextManager[Callable[[Rows], None]]:
        from w2v_hs.storage.table_writer import open_table

        return open_table(self.path, fields, self.as_json)

    def write(self, fields: Sequence[str], rows: Rows) -> None:
        with self.open(fields) as write:
            write(rows)


def table(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add -o and --json, which reach the command as one `Table`. The output may not be an input."""

    @click.option(
        "-o",
        "--output",
        type=options.PATH,
        default="-",
        help="A .csv, .tsv or .jsonl file.  [default: standard output]",
    )
    @click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
    @wraps(command)
    def run(output: Path, as_json: bool, **chosen: Any) -> Any:
        from w2v_hs.storage.table_writer import check_table_name

        check_table_name(output, as_json)
        values = (
            value for given in chosen.values() for value in (given if isinstance(given, tuple) else [given])
        )
        options.refuse_inputs_as_outputs([output], *(value for value in values if isinstance(value, Path)))
        return command(table=Table(output, as_json or ".jsonl" in output.suffixes[-2:]), **chosen)

    return run
