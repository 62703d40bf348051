"""The command line: the only place that prints or exits."""

import gc
import sys
from collections import ChainMap
from typing import Any

import click
lazy from click.shell_completion import shell_complete

import w2v_hs
from w2v_hs.cli import checks, predicting, preparing, training, vectors
from w2v_hs.cli.console import Unfailing, prepare_streams, say
from w2v_hs.cli.options import command
from w2v_hs.machine import handle_endings, interrupt

_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_JOBS = {
    "Prepare a corpus": "vocab phrases sessions walks",
    "Train": "train train-classifier resume update",
    "Use the vectors": "neighbours analogy similarity embed clusters export",
    "Predict": "recommend classify predict sample score explain",
    "Check a model": "evaluate compare info plot",
    "Set up": "completion",
}


class _Commands(click.Group):
    """Lists commands by job, and accepts the American spelling."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, names in _JOBS.items():
            rows = [(f"{name:16}", self.commands[name].get_short_help_str(60)) for name in names.split()]
            with formatter.section(job):
                formatter.write_dl(rows)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, cmd_name.replace("neighbors", "neighbours"))

    def invoke(self, ctx: click.Context) -> Any:
        """Report interruptions before click turns them into exit status 1."""
        try:
            return super().invoke(ctx)
        except w2v_hs.Interrupted as stop:
            say(f"Interrupted. {stop}")
        except KeyboardInterrupt:
            say("Interrupted.")
        except BrokenPipeError:  # the reader, such as head, has all that it wants
            ctx.exit(0)
        ctx.exit(130)


@click.group(cls=_Commands, context_settings=_HELP)
@click.version_option(w2v_hs.__version__, message="w2v-hs %(version)s")
def commands() -> None:
    """Train and use word vectors, recommenders and text classifiers.

    \b
    Example:
      w2v-hs train corpus.txt
      w2v-hs neighbours corpus.w2v king
    """


@command('eval "$(w2v-hs completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a script that sets up completion by Tab."""
    shell_complete(commands, {}, "w2v-hs", "_W2V_HS_COMPLETE", f"{shell}_source")


_declared = ChainMap(globals(), *map(vars, (preparing, training, vectors, predicting, checks)))
for _name in " ".join(_JOBS.values()).split():
    commands.add_command(_declared[_name.replace("-", "_")])


def main() -> None:
    """Exit with 0, or 1 for a problem with the data, 2 for wrong usage, 130 if interrupted."""
    handle_endings(interrupt)
    prepare_streams()
    # Looking for cycles among Numba's objects, on import and again on exit, is a fifth of a short run.
    gc.set_threshold(500_000)
    status = _run()
    sys.stdout = Unfailing(sys.stdout)  # Python would try a failed write again, and change the status
    gc.freeze()
    sys.exit(status)


def _run() -> int:
    try:
        return commands.main(prog_name="w2v-hs", standalone_mode=False, windows_expand_args=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "w2v-hs"
        say(f"Error: {error.format_message()}\nSee: {command} --help")
        return 2
    except click.Abort, KeyboardInterrupt:
        return 130
    except Exception as error:
        notes = getattr(error, "__notes__", [])  # which say where a failed run was saved
        if isinstance(error, w2v_hs.Error | OSError):
            say(f"Error: {error}")
        elif isinstance(error, MemoryError):
            say(f"Error: Out of memory. {error}")
        elif notes:
            say(f"Error: {error!r}")
        else:
            raise
        for note in notes:
            say(note)
        return 2 if isinstance(error, w2v_hs.SettingsError) else 1
