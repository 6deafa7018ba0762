"""A kill at any step of a change, without a process of its own."""

import itertools
import os
from contextlib import contextmanager

import pytest


class Killed(BaseException):
    """No change cleans up after it."""


@contextmanager
def killed_at(step, error=Killed):
    """Each file that is moved, linked or deleted is a step. None is no kill."""
    steps = itertools.count()

    def dying(function):
        def call(path, *arguments, **keywords):
            if not str(path).endswith(".lock") and next(steps) == step:
                raise error
            return function(path, *arguments, **keywords)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in "replace", "rmdir", "symlink", "unlink":
            patch.setattr(os, name, dying(getattr(os, name)))
        yield
