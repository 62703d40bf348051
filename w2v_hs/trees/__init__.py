"""The tree whose leaves are the words, and every way to build or change one."""
