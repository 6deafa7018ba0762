"""The examples of docs/python.md, run as they stand on a shortened cfg."""

import re
import shutil
from pathlib import Path

from support import ROOT

PAGE = (ROOT / "docs/python.md").read_text()


def test_the_examples_run(project):
    shutil.copy(ROOT / "cfg/shapes.cfg", ".")
    project.edit("shapes.cfg", "max_batches=700", "max_batches=3")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        exec(example, names)
    assert names["result"].iterations == 3 and names["scores"].images == 4
    assert names["predictions"].shape[::2] == (8, 8) and names["loss"].isfinite()
    assert Path("tuned.weights").read_bytes()[20:] != names["weights"].read_bytes()[20:]
