"""Which devices a study runs on."""

import importlib.metadata
import platform
import re
import sys
from functools import cache
from pathlib import Path

from nonlin.errors import NonlinError

TRIALS_PER_CARD = 4
"""These models leave a large card mostly idle, so several trials share it."""


def devices(choice: str = "auto") -> list[str]:
    """Turn "auto", "cpu", "cuda", "cuda:N" or "mps" into the devices that it stands for."""
    choice = choice.strip().lower()
    if choice == "cpu":
        return ["cpu"]
    if choice == "auto":
        return _cards() or ["cpu"]
    if choice == "mps":
        import torch

        if not torch.backends.mps.is_available():
            raise NonlinError("PyTorch finds no Apple GPU (MPS) here. Use the device cpu.")
        return ["mps"]
    if not re.fullmatch(r"cuda(:\d+)?", choice):
        raise NonlinError(f"The device is auto, cpu, cuda, cuda:N or mps, not {choice!r}.")
    cards = _cards()
    if not cards:
        raise NonlinError(
            f"PyTorch {importlib.metadata.version('torch')} finds no CUDA card here. "
            "Use the device cpu, or install a CUDA build of PyTorch."
        )
    if choice != "cuda" and choice not in cards:
        raise NonlinError(f"There is no {choice}. The cards are {', '.join(cards)}.")
    return cards if choice == "cuda" else [choice]


@cache
def describe(device: str) -> str:
    """Name the hardware behind a device, for the record of a trial."""
    if device.startswith("cuda"):
        import torch

        try:
            return torch.cuda.get_device_name(device)
        except RuntimeError:  # A card that cannot start must not hide the trial's own error.
            return device
    if device == "mps":
        return "Apple MPS"
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return name[1] if name else platform.processor() or platform.machine()


def _cards() -> list[str]:
    # Importing PyTorch takes seconds, which a build without CUDA need not spend.
    if sys.platform == "darwin" or importlib.metadata.version("torch").endswith("+cpu"):
        return []
    import torch

    return [f"cuda:{number}" for number in range(torch.cuda.device_count())]
