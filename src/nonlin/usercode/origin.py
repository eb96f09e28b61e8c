"""Telling the user's own code from that of Python and of installed libraries."""

import builtins
import re
import sys
import sysconfig
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType
from typing import Any

_LIBRARY_FOLDERS = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


@cache
def in_library(file: str) -> bool:
    path = Path(file)
    return (
        file.startswith("<frozen")
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(map(path.is_relative_to, _LIBRARY_FOLDERS))
    )


@cache
def locally_installed() -> frozenset[str]:
    """The files of packages from a folder or a repository, which change without a new version."""
    return frozenset(
        str(package.locate_file(file))
        for package in distributions()
        if re.search('"(dir|vcs)_info"', package.read_text("direct_url.json") or "")
        and package.name not in ("nonlin", "torch")
        for file in package.files or ()
    )


def file_of(module: object) -> str | None:
    # Not getattr, which would wake the lazy modules of some libraries.
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return file if isinstance(file, str) else None


def is_own(module: ModuleType) -> bool:
    file = file_of(module)
    return vars(module).get("__name__") == "__main__" or bool(file and not in_library(file))


def home_of(value: Any) -> ModuleType | None:
    """The module that defines a function or class. A module is its own home."""
    if isinstance(value, ModuleType):
        return value
    return sys.modules.get(getattr(value, "__module__", ""))


def is_installed(value: object) -> bool:
    home = home_of(value)
    if home is builtins and "__module__" in vars(value):  # a class from `exec` with no module
        return False
    return home is not None and not is_own(home)
