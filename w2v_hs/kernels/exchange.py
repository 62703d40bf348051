"""Packing changed rows to send to other machines, and applying what comes back.

A record is a float32 row of changes followed by one int32, which says which row it belongs to.
"""

import numpy as np

from w2v_hs.kernels.jit import kernel
from w2v_hs.kernels.merge import merge_row


@kernel
def collect_changes(matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, records: np.ndarray) -> int:
    """Write a record, labelled with its place in `rows`, for each that differs. Returns how many."""
    count, dim = 0, records.shape[1] - 1
    for place in range(len(rows)):
        now, then, record = matrix[rows[place]], agreed[rows[place]], records[count]
        changed = False
        for k in range(dim):
            record[k] = now[k] - then[k]
            changed |= now[k] != then[k]
        record[dim] = np.int32(place).view(np.float32)
        count += changed
    return count


@kernel
def merge_changes(
    totals: np.ndarray,
    homes: np.ndarray,
    records: np.ndarray,
    rivals: np.ndarray,
    saturation: np.ndarray,
    zero: np.ndarray,
) -> None:
    """Merge record i into totals[homes[i]]. Overwrites the records and the scratch row `zero`."""
    for i in range(len(records)):
        for k in range(len(zero)):
            zero[k] = 0
        merge_row(totals[homes[i], : len(zero)], records[i], zero, rivals[homes[i]], saturation[homes[i]])


@kernel
def apply_changes(matrix: np.ndarray, agreed: np.ndarray, rows: np.ndarray, records: np.ndarray) -> None:
    """Add record i's changes to agreed[rows[i]], and make matrix agree."""
    for i in range(len(rows)):
        now, then, record = matrix[rows[i]], agreed[rows[i]], records[i]
        for k in range(len(record) - 1):
            now[k] = then[k] = then[k] + record[k]
