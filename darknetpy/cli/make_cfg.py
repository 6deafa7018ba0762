"""darknetpy cfg"""

import sys
from argparse import Namespace

from darknetpy import progress
from darknetpy.errors import UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.cfg import parse_cfg
from darknetpy.formats.outputs import prepare_output, same_as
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
        with progress.writing_to(sys.stdout):
            print(text, end="", flush=True)
        if progress.on_terminal():
            progress.notice("add -out FILE to save this.")
    else:
        content = text.encode()
        kind = same_as(content, "the cfg that this command writes")
        write_atomically(prepare_output(values.out, kind, [name]), content)
        progress.say(f"Wrote {values.out}.")
