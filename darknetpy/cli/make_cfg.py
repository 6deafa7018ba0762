"""darknetpy cfg"""

import sys
from argparse import Namespace

from darknetpy import progress
from darknetpy.api.zoo import make_cfg
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import prepare_output, same_as


def run(values: Namespace) -> None:
    net = {key: x for key in ("width", "height", "channels") if (x := getattr(values, key))}
    text = make_cfg(values.model, values.classes, net, values.recipe)
    if values.out is None:
        with progress.writing_to(sys.stdout):
            print(text, end="", flush=True)
        if progress.on_terminal():
            progress.notice("add -out FILE to save this.")
    else:
        kind = same_as(text.encode(), "the cfg that this command writes")
        write_atomically(prepare_output(values.out, kind, [values.model]), text.encode())
        progress.say(f"Wrote {values.out}.")
