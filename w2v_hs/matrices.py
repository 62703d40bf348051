"""Small operations on float32 matrices with a vector in each row."""

import numpy as np


def inverse_norms(matrix: np.ndarray) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def unit(matrix: np.ndarray) -> np.ndarray:
    """The rows at length 1, or 0."""
    return matrix * inverse_norms(matrix)[:, None]


@np.errstate(all="ignore")
def product(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """left @ right, without the false warnings of overflow that Apple's BLAS gives for finite numbers."""
    return np.matmul(left, right, out=out)


def is_finite(matrix: np.ndarray) -> bool:
    """One pass and no large temporary: a sum is finite only if its terms are."""
    return bool(np.isfinite(product(matrix, np.full(matrix.shape[-1], 2.0**-20, np.float32))).all())


def frozen(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only. Numba would compile again for each layout, and for a writable array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def top(scores: np.ndarray, k: int) -> np.ndarray:
    """The places of the k highest scores, best first. Ties go to the earlier place."""
    ordered = scores.copy()
    ordered.partition(cut := max(0, len(scores) - k))
    (places,) = (scores >= ordered[cut]).nonzero()
    return places[(-scores[places]).argsort(kind="stable")[:k]]
