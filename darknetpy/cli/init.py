"""darknetpy init"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.initialising import init
from darknetpy.system import shell

SAME_NAMES = (
    *("out", "model", "width", "height", "tile", "recipe"),
    *("valid", "names", "format", "shapes", "skip_bad"),
)


def run(values: Namespace) -> None:
    keywords = {name: getattr(values, name) for name in SAME_NAMES}
    link = values.link and not values.copy
    made = init(values.source, link=link, seed=values.seed or 0, verbose=True, **keywords)
    files = shell.join(str(path) for path in (made.data, made.cfg, made.backbone) if path)
    commands = [f"check {files}", f"detector train {files} -map"]
    heading = "Next, see what the run will take, and train:"
    if made.backbone is None:
        heading = f"No backbone is known to fit it. Add weights after the cfg if you can. {heading}"
    elif not made.backbone.is_file():
        commands.insert(0, f"download {shell.quote(str(made.cfg))}")
        heading = "Next, fetch the pretrained backbone, see what the run will take, and train:"
    progress.say("\n".join(["", heading, *(f"  darknetpy {command}" for command in commands)]))
