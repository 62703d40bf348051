"""The keywords that become `Settings`: listing them for `help`, and refusing any others."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any, TypeVar

from w2v_hs.quoting import in_python
from w2v_hs.settings import FITTED, Options, Settings
from w2v_hs.storage.reader import Reading

Function = TypeVar("Function", bound=Callable[..., Any])

_OURS_FOR_THEIRS = {
    "dim": ("vector_size", "size"),
    "epochs": ("iter", "epoch"),
    "threads": ("workers", "thread"),
    "learning_rate": ("alpha", "min_alpha", "lr"),
    "arch='skipgram' or 'cbow'": ("sg", "model"),
    "objective='hs' or 'negative'": ("hs", "loss"),
    "context='mean' or 'sum'": ("cbow_mean",),
    "fixed_window": ("shrink_windows",),
    "max_vocab": ("max_final_vocab", "max_vocab_size"),
    "min_count": ("minCount",),
    "window": ("ws",),
    "subwords=True": ("min_n", "max_n", "minn", "maxn"),
    "progress": ("callbacks", "compute_loss", "verbose"),
    "init_from": ("pretrainedVectors",),
    "phrases": ("wordNgrams",),
}


def check_keywords(function: str, given: Iterable[str], allowed: type) -> None:
    for name in given:
        if name not in allowed.__annotations__ | Reading.__annotations__:
            hints = [f" Use {ours}." for ours, theirs in _OURS_FOR_THEIRS.items() if name in theirs]
            hints += [" It does not apply to a classifier."] * (name in Options.__annotations__)
            raise TypeError(f"{function}() has no keyword {name!r}.{''.join(hints)}")


def listing(options: type) -> Callable[[Function], Function]:
    """Add these settings to a function's docstring, since its signature shows only **options."""

    def decorate(function: Function) -> Function:
        lines = [function.__doc__ or "", "Options:"]
        for setting in (setting for setting in fields(Settings) if setting.name in options.__annotations__):
            kind, default = (
                setting.metadata["kind"],
                "to suit the corpus" if setting.name in FITTED else repr(setting.default),
            )
            values = " or ".join(map(repr, kind)) if isinstance(kind, tuple) else kind.__name__
            lines += [
                f"    {setting.name}: {values}, by default {default}",
                f"        {in_python(setting.metadata['help'])}",
            ]
        function.__doc__ = "\n    ".join(lines)
        return function

    return decorate
