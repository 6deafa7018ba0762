import shutil
from pathlib import Path

import pytest
from untrained import write_weights


@pytest.fixture
def made(project):
    """init's project in p, with weights that see something everywhere."""
    write_weights()
    assert project.run("init shapes.data -out p -model tiny.cfg -recipe darknet").status == 0
    Path("p/tiny.cfg").unlink()
    shutil.copy("tiny.cfg", "p/model.cfg")
    shutil.copy("tiny.weights", "p/model.weights")
    return project


@pytest.fixture
def files():
    def read(folder="p"):
        paths = (x for x in Path(folder).rglob("*") if x.is_file() and ".undo" not in x.parts)
        return {str(path): (path.is_symlink(), path.read_bytes()) for path in paths}

    return read
