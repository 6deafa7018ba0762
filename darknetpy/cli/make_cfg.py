"""darknetpy cfg"""

import sys
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import build_graph, load_graph
from darknetpy.zoo.models import MODELS
from darknetpy.zoo.starting import check_model, starting_cfg, with_recipe


def run(values: Namespace) -> None:
    name = values.model
    given = {key: getattr(values, key) for key in ("width", "height", "channels")}
    net = {key: value for key, value in given.items() if value is not None}
    check_model(name, net)
    if values.classes is None and values.recipe and name not in MODELS:
        values.classes = load_graph(name).last_head.classes
    if values.classes is None:
        raise UsageError("give the number of classes, as in -classes 3.")
    text, changes = starting_cfg(name, values.classes, net)
    if values.recipe:
        text, more = with_recipe(text, name, values.recipe, f"cfg {name} -classes {values.classes}")
        changes += more
    for warning in build_graph(parse_cfg(text, name), name, {}).warnings(training=True):
        progress.warn(warning)
    for change in changes:
        progress.notice(change)

    if values.out is None:
        sys.stdout.write(text)
        if progress.on_terminal():
            progress.notice("add -out FILE to save this.")
    elif Path(values.out).is_file():
        raise FileError(values.out, "the file exists. Delete it first, or choose another name.")
    else:
        write_atomically(Path(values.out), text.encode())
        progress.say(f"Wrote {values.out}.")
