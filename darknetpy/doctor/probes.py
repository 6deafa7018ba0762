"""What only an import can tell. Each probe runs in a child process, and prints JSON."""

import importlib
import json
import sys
import warnings
from typing import Any

from darknetpy.system import nvidia

ATTRIBUTES = {"darknetpy._cpu": ["targets"], "darknetpy._cuda": ["toolkit", "architectures"]}


def _torch() -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        import torch

        del complaints[:]
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        complaint = str(complaints[0].message).splitlines()[0] if complaints else None
        gpus: list[dict[str, Any]] = []
        for index in range(count):
            if torch.cuda.get_device_capability(index) < divmod(nvidia.OLDEST_CARD, 10):
                continue  # it only drives the screen
            try:
                torch.ones(1, device=f"cuda:{index}").sum().item()
                free, total = torch.cuda.mem_get_info(index)
                gpus.append({"index": index, "free": free, "total": total})
            except RuntimeError as error:
                gpus.append({"error": str(error).splitlines()[0]})
    return {
        "version": torch.__version__,
        "cuda": torch.version.cuda,
        "architectures": torch.cuda.get_arch_list(),
        "complaint": complaint,
        "gpus": gpus,
    }


def _module(name: str) -> dict[str, Any]:
    module = importlib.import_module(name)
    # A build from older sources may lack one of these, and then counts as broken.
    found = {key: getattr(module, key) for key in ATTRIBUTES.get(name, ())}
    return found | {"version": getattr(module, "__version__", "")}


if __name__ == "__main__":
    print("\n" + json.dumps(_torch() if sys.argv[1] == "torch" else _module(sys.argv[1])))
