"""Pictures."""

from w2v_hs.errors import check_extra

check_extra("plot", "matplotlib", "Drawing")
