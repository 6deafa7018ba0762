"""darknetpy.train"""

import os
from collections.abc import Callable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, cast

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_both
from darknetpy.errors import UsageError
from darknetpy.training.results import Iteration, TrainingResult

if TYPE_CHECKING:
    import torch

    from darknetpy.loader.custom import Augment


def train(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    on_iteration: Callable[[Iteration], object] | None = None,
    augment: "Augment | None" = None,
    epochs: float | None = None,
    map: bool = False,
    map_epochs: float = 4,
    patience: int | None = None,
    iou_thresh: float = 0.5,
    thresh: float = 0.25,
    freeze: int | Literal["backbone"] = 0,
    transfer: bool = False,
    transfer_cfg: PathLike | None = None,
    resume: bool = False,
    clear: bool = False,
    seed: int | None = None,
    backup: PathLike | None = None,
    keep: int | None = None,
    tensorboard: bool = False,
    show_imgs: bool = False,
    skip_bad: bool = False,
    overrides: Overrides | None = None,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    cache_gb: float | None = None,
    at_once: int | None = None,
    cuda_graphs: bool = False,
    verbose: bool | Literal["brief"] = False,
) -> TrainingResult:
    """Trains as `darknetpy detector train` does. The keywords are that command's flags.

    `on_iteration(iteration)` is called after each step, and stops the run by returning False.

    `augment(image, boxes, random)` returns a new image and boxes. The image is uint8, height x
    width x channels, in RGB order and at the network's size. The boxes are rows of class, x, y, w,
    h, relative to the image. Draw from the numpy Generator `random` to keep a run repeatable. It
    is called from several threads, after the cfg's own augmentation.

    If either raises, or on Ctrl-C, the run is saved before the exception reaches the caller.
    """
    _check_numbers(int, 0, seed=seed, keep=keep, freeze=0 if freeze == "backbone" else freeze)
    _check_numbers(int, 1, patience=patience, at_once=at_once)
    _check_numbers(float, 0, epochs=epochs, map_epochs=map_epochs, cache_gb=cache_gb)
    check_shares(iou_thresh=iou_thresh, thresh=thresh)
    overridden = {key.lower() for key in overrides or ()}
    if epochs == 0:
        raise UsageError("-epochs must be more than 0.")
    if epochs and "max_batches" in overridden:
        raise UsageError("-epochs and -set max_batches both set the length. Leave one out.")
    transfer = transfer or transfer_cfg is not None
    if transfer and weights is None:
        raise UsageError("-transfer needs the detector's weights, after the .data and the cfg.")

    with progress.quiet(not verbose):
        project, graph = read_both(data, cfg, overrides, training=True)

        # These load torch, which takes seconds that a mistake above should not wait for.
        import torch

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.evaluation.precision import Scoring
        from darknetpy.training.options import Options
        from darknetpy.training.setup import prepare
        from darknetpy.training.step import Launching

        options = Options(
            weights=_path(weights),
            transfer=transfer,
            transfer_cfg=_path(transfer_cfg),
            freeze=freeze,
            seed=None if seed is None else int(seed),
            clear=clear,
            resume=resume,
            epochs=epochs,
            overridden=overridden,
            map_epochs=map_epochs if map or patience else None,
            scoring=Scoring(iou_thresh, thresh),
            patience=patience,
            backup=_path(backup),
            keep=keep,
            skip_bad=skip_bad,
            threads=threads,
            cache_bytes=None if cache_gb is None else int(cache_gb * 1e9),
            launching=Launching(at_once=at_once, cuda_graphs=cuda_graphs),
            augment=augment,
            on_iteration=on_iteration,
            show_imgs=show_imgs,
            tensorboard=tensorboard,
            quiet=verbose == "brief",
        )
        with (
            torch.inference_mode(False),  # which also undoes a caller's no_grad
            backend_for(parse_hardware(device, threads, precision, kernels), True) as backend,
            prepare(project, graph, backend, options) as prepared,
        ):
            return prepared if isinstance(prepared, TrainingResult) else prepared.run()


def _path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def _check_numbers(kind: type[float], least: int, **values: object) -> None:
    for name, value in values.items():
        is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(
            value, bool
        )
        if value is not None and not (is_number and least <= cast(float, value) < 2**63):
            word = " or 'backbone'" * (name == "freeze")
            number = f"a {'whole ' * (kind is int)}number from {least} up{word}"
            raise UsageError(f"{name} must be {number}, not {value!r}.")
