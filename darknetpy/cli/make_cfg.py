"""darknetpy cfg"""

import sys
from argparse import Namespace
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError, UsageError, suggestion
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.cfg import parse_cfg
from darknetpy.formats.text import read_text
from darknetpy.graph.graph import build_graph
from darknetpy.zoo.models import MODELS, model_cfg
from darknetpy.zoo.retarget import retarget


def run(values: Namespace) -> None:
    name = values.model
    if name not in MODELS and not Path(name).is_file():
        raise UsageError(
            f"{name} is neither a cfg file nor a model.{suggestion(name, MODELS)} "
            f"The models are: {', '.join(MODELS)}."
        )
    if values.classes is None:
        raise UsageError("give the number of classes, as in -classes 3.")
    given = {key: getattr(values, key) for key in ("width", "height", "channels")}
    net = {key: value for key, value in given.items() if value is not None}
    changes: list[str] = []
    if name in MODELS:
        if any(net.get(side, 32) % 32 for side in ("width", "height")):
            raise UsageError("-width and -height must be multiples of 32, such as 416.")
        text = model_cfg(name, values.classes, **net)
    else:
        text, changes = retarget(read_text(name, "cfg file"), name, values.classes, net)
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
