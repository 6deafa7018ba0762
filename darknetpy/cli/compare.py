"""darknetpy compare"""

from argparse import Namespace

from darknetpy.api.comparing import compare
from darknetpy.api.models import split_models
from darknetpy.cli.calling import call
from darknetpy.errors import UsageError


def run(values: Namespace) -> None:
    models = split_models(values.model)
    if len(models) > 2:
        raise UsageError(f"compare takes two models, not {len(models)}.")
    match models:
        case [(cfg, _), str(weights)] if weights.lower().endswith(".weights"):
            models[1] = cfg, weights  # the two share the cfg
    call(compare, values, values.project, *models)
