"""Starting a study. Importing this is quick, so that a worker can start at once."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from nonlin.runner import open_pool

if TYPE_CHECKING:
    from nonlin.driver.driver import Driver
    from nonlin.driver.found import Found
    from nonlin.driver.results import ExtraTables, Results

PathLike: TypeAlias = str | os.PathLike[str]

_WORKERS_IMPORT = "nonlin.training.jobs"
_LONGEST_LIST_SHOWN = 200


def launch(
    settings: Mapping[str, Any],
    command: str,
    extra_tables: ExtraTables,
    *,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: bool = True,
) -> Results:
    with open_driver(workers=workers, device=device, ray=ray, progress=progress) as driver:
        from nonlin.driver.results import Results

        return driver.run_and_report(driver.plan(settings, command), Results, extra_tables)


def launch_search(
    settings: Mapping[str, Any], command: str, extra_tables: ExtraTables, **where: Any
) -> Found:
    with open_driver(**where) as driver:
        from nonlin.driver.found import Found
        from nonlin.driver.searching import RunningSearch

        return driver.run_and_report(RunningSearch(settings, command, driver), Found, extra_tables)


@contextmanager
def open_driver(
    *,
    workers: int | None = None,
    device: str = "auto",
    ray: str | None = None,
    progress: bool = True,
) -> Iterator[Driver]:
    """Yield a driver, which runs any number of studies on the same workers."""
    with open_pool(workers, device, ray, _WORKERS_IMPORT) as pool:
        pool.warm_up()
        from nonlin.driver.driver import Driver

        yield Driver(pool, quiet=not progress)


def dry_run(settings: Mapping[str, Any]) -> list[str]:
    """List a study's first trials, and which are stored. Only the user's code starts a worker."""
    from nonlin.driver.running import preview

    with open_pool(None, "cpu", None, _WORKERS_IMPORT) as pool:
        return list(preview(settings, pool))


def python_call(function: str, /, *arguments: Any, **options: Any) -> str:
    """Write the call that resumes a study. It leaves out `fresh`, which would start anew."""
    given = {k: v for k, v in options.items() if v is not None and k != "fresh"}
    named = [f"{name}={_shown(value)}" for name, value in given.items()]
    return f"nonlin.{function}({', '.join([*map(_shown, arguments), *named])})"


def _shown(value: Any) -> str:
    """Write an argument as it was typed, or else name it. Arrays are never spelled out."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, str | int | float | range | None):
        return repr(value)
    if isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST_SHOWN:
        items = [*map(_shown, value)]
        return f"({', '.join(items)},)" if isinstance(value, tuple) else f"[{', '.join(items)}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_shown(item)}' for key, item in value.items())}}}"
    if isinstance(spec := getattr(value, "spec", None), str):
        return repr(spec)
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))
