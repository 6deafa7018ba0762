"""Stands in for the library, which a GPU machine may lack."""

from pathlib import Path


def user_cache_path(name, **_):
    return Path.home() / ".cache" / name
