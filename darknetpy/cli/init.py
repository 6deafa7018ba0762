"""darknetpy init"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.initialising import init
from darknetpy.cli.calling import call
from darknetpy.system import shell


def run(values: Namespace) -> None:
    made = call(init, values, link=values.link and not values.copy)
    files = shell.join(str(path) for path in (made.data, made.cfg, made.backbone) if path)
    commands = [f"check {files}", f"detector train {files} -map"]
    heading = "Next, see what the run will take, and train:"
    if made.backbone is None:
        heading = f"No backbone is known to fit it. Add weights after the cfg if you can. {heading}"
    elif not made.backbone.is_file():
        commands.insert(0, f"download {shell.quote(str(made.cfg))}")
        heading = "Next, fetch the pretrained backbone, see what the run will take, and train:"
    progress.say("\n".join(["", heading, *(f"  darknetpy {command}" for command in commands)]))
