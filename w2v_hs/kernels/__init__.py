"""The gradient step, and the tools for writing compiled code. This is the only importer of Numba.

Compiled functions release the GIL, allocate nothing and check no bounds. Their callers own the buffers
and validate whatever came from a file.
"""
