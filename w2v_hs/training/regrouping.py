def regroup(tree, *a):
    return tree
