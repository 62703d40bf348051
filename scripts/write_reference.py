"""Write docs/commands.md from each command's --help."""

from pathlib import Path

import click

from w2v_hs.cli import commands

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
INTRODUCTION = """\
# Commands

`scripts/write_reference.py` makes this page from `--help`.

Results go to standard output: aligned on a terminal, tab-separated without a header in a pipe, or as
JSON Lines with `--json`. `-o` writes them to a [file](files.md#tables) instead.
Progress and notes go to standard error.

| Command | Fields, in order |
|---|---|
| `neighbours`, `analogy` | `query`, `rank`, `word`, `similarity` |
| `similarity` | `similarity` |
| `evaluate` | `file`, `section`, `metric`, `value`, `answered`, `total` |
| `predict` | `rank`, `word`, `probability`, `log_probability`, `search` |
| `recommend` | `query`, `rank`, `word`, `probability` |
| `explain` | `node`, `bit`, `logit`, `probability`, `log_probability`, `taken`, `other` |
| `sample` | `word` |
| `score` | `line`, `log_probability`, `predictions`, `unknown` |
| `score --summary` | `ranks`, `predictions`, `loss`, `perplexity`, `observed`, `predicted`, `unknown` |
| `classify` | `line`, `rank`, `label`, `probability` |
| `explain` a label | `level`, `labels`, `probability`, `log_probability`, `words_for`, `words_against` |
| `compare` | `word`, `shift`, `overlap`, `neighbours_a`, `neighbours_b` |
| `compare --summary` | `ranks`, `words`, `similarity`, `overlap` |
| `info` | `section`, `name`, `value`; with `--json`, one nested object |

A missing value is `null`. The exit status is 0 for success, 1 for a problem with the data or a query,
2 for wrong usage and 130 if interrupted. Put `--` before a word that starts with a dash.
"""


def contexts(parent):
    for name, command in getattr(parent.command, "commands", {}).items():
        context = click.Context(command, parent, name)
        yield context
        yield from contexts(context)


def reference():
    root = click.Context(commands, info_name="w2v-hs", terminal_width=100, **commands.context_settings)
    pages = (
        f"\n## {context.command_path}\n\n```text\n{context.get_help()}\n```\n" for context in contexts(root)
    )
    return INTRODUCTION + "".join(pages)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
