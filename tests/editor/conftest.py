import shutil
from pathlib import Path

import pytest


@pytest.fixture
def photos(project):
    """A dozen images with no labels, in photos/."""
    Path("photos").mkdir()
    for image in Path("images").glob("*.jpg"):
        shutil.copy(image, "photos")
    return project
