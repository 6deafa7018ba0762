"""Stands in for the library, which a GPU machine may lack. gpu-check's images are small."""


def get(*_, **__):
    return -1, -1
