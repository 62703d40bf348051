"""Pictures. They need matplotlib, which is the `plot` extra."""

from w2v_hs.errors import Error

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    advice = "Install the extra w2v-hs[plot], or run: pip install matplotlib"
    raise Error(f"Plots need matplotlib. {advice}") from error
