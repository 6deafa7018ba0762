"""Gives filelock the one function that a GPU machine's older version lacks. torch uses the rest."""

import fcntl

import filelock


def lock_descriptor(descriptor, blocking=True):
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
    except BlockingIOError:
        return False
    return True


filelock.lock_descriptor = lock_descriptor
