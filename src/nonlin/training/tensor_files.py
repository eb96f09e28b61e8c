"""Tensors on disk, with a checksum and no pickle."""

import zlib
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from nonlin.errors import NonlinError
from nonlin.files import replacing


def write_tensors(path: Path, tensors: dict[str, Tensor], note: str) -> None:
    # Copies, because safetensors takes neither tied weights nor channels-last ones.
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    content = safetensors.torch.save(copies, {"note": note, "crc32": _checksum(copies, note)})
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], str]:
    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata() or {}
    except SafetensorError:
        tensors, metadata = {}, {}
    note = metadata.get("note", "")
    if metadata.get("crc32") != _checksum(tensors, note):
        raise NonlinError(f"{path} is damaged.")
    return tensors, note


def _checksum(tensors: dict[str, Tensor], note: str) -> str:
    checksum = zlib.crc32(note.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"
