"""The gradient step, and the tools for writing compiled code. This is the only importer of Numba."""
