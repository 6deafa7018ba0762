"""darknetpy.train"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_both
from darknetpy.training.options import TrainOptions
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
    thresh: float | None = None,
    freeze: int | Literal["backbone"] = 0,
    finetune: bool = False,
    transfer: bool = False,
    transfer_cfg: PathLike | None = None,
    transfer_names: PathLike | Sequence[str] | None = None,
    resume: bool = False,
    clear: bool = False,
    seed: int | None = None,
    backup: PathLike | None = None,
    keep: int | None = None,
    write_limit_gb: float | None = None,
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
    cuda_graphs: bool | None = None,
    cudnn_benchmark: bool = False,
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
    options = TrainOptions.from_keywords(locals())
    check_shares(iou_thresh=iou_thresh, thresh=thresh)
    with progress.quiet(not verbose):
        project, graph = read_both(data, cfg, overrides, training=True)

        # These load torch, which takes seconds that a mistake above should not wait for.
        import torch

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.training.setup import run_training

        with (
            torch.inference_mode(False),  # which also undoes a caller's no_grad
            backend_for(parse_hardware(device, threads, precision, kernels), True) as backend,
        ):
            return run_training(project, graph, backend, options)
