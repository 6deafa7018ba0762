"""A project, with the model that `audit` or `label` is to run for it."""

from darknetpy.api.inputs import Overrides, PathLike, read_data
from darknetpy.api.models import StoredModel, read_model
from darknetpy.errors import UsageError
from darknetpy.project.project import Project


def read_project_model(
    project: PathLike, cfg: PathLike | None, weights: PathLike | None, overrides: Overrides | None
) -> tuple[Project, StoredModel]:
    """By default the model is the project's own. An export may stand in `cfg`'s place."""
    if cfg is None and weights is not None:
        raise UsageError("give both a cfg and its weights, or neither for the project's own.")
    opened = Project(project)
    if cfg is not None:
        read_data(project)  # for its warnings, which `read_model` gives of a project
    return opened, read_model(opened.data.path if cfg is None else cfg, weights, overrides)
