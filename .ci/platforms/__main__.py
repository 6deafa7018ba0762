"""python -m platforms TARGET [pytest's arguments], where TARGET is the Makefile's."""

import sys

from platforms import testing, wheels

TESTS = {
    "test-wheel": testing.linux_x86_64,
    "test-arm64": testing.linux_arm64,
    "test-windows": testing.windows,
}
BUILDS = {
    "wheels": [wheels.linux_x86_64, wheels.linux_arm64, wheels.windows],
    "compile-macos": [wheels.macos],
}

target, *flags = sys.argv[1:]
if target in TESTS:
    TESTS[target](flags)
else:
    for build in BUILDS[target]:
        print("Built", build())
