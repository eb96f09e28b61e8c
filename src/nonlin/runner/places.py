"""The choice between this machine and a cluster."""

from nonlin.errors import NonlinError
from nonlin.runner.devices import devices
from nonlin.runner.local import LocalPool
from nonlin.runner.pool import Pool

_MOST_WORKERS = 4096


def open_pool(workers: int | None, device: str, ray: str | None, preload: str) -> Pool:
    """Each worker imports the module `preload` as it starts, so that its first job need not."""
    device = str(device).strip().lower()
    if workers is not None and workers not in range(1, _MOST_WORKERS + 1):
        raise NonlinError(f"workers cannot be {workers!r}. Give 1 to {_MOST_WORKERS}.")
    if ray is None:
        if device != "auto":  # Resolving "auto" may import PyTorch, so a worker does it.
            devices(device)
        return LocalPool(device, workers, preload)
    try:
        from nonlin.runner.cluster import RayPool
    except ModuleNotFoundError:
        raise NonlinError('Running on a cluster needs Ray: pip install "ray[client]".') from None
    return RayPool(ray, device, workers, preload)
