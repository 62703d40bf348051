"""Compiled code: the only importer of Numba and llvmlite.

Kernels release the GIL, allocate nothing and check no bounds. Their callers own the buffers and
validate whatever came from a file.
"""
