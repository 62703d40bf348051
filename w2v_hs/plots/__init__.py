"""Pictures. They need matplotlib, which is the `plot` extra."""

from w2v_hs.errors import Error

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise Error(
        "Plots need matplotlib. Install the extra w2v-hs[plot], or run: pip install matplotlib"
    ) from error
