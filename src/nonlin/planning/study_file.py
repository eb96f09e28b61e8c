"""Reading a study from a TOML file."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from nonlin.errors import NonlinError, check_keys
from nonlin.files import user_path
from nonlin.planning.grids import listed
from nonlin.planning.request import KEYS
from nonlin.usercode.references import split_call

_LARGEST_FILE = 1_000_000
_BACKSLASHES = (
    "Between double quotes a backslash starts an escape: use single quotes, or / in paths."
)


def read_study_file(path: Path) -> dict[str, Any]:
    """Return the file's settings. Paths in it start from its own folder."""
    settings = _parse(path)
    if "experiment" not in settings:  # Its arguments may have any name.
        check_keys(settings, KEYS, str(path))
    home = path.parent
    if "out" in settings:
        if not isinstance(settings["out"], str):
            raise NonlinError(f"out cannot be {settings['out']!r}. Give a folder, in quotes.")
        settings["out"] = home / _path(settings["out"])
    else:
        settings["out"] = Path("runs", path.stem)
    if "experiment" in settings:
        return settings | {"experiment": _code_from(home, settings["experiment"])}
    if "data" in settings:
        settings["data"] = [_data_from(home, item) for item in listed(settings["data"])]
    for key in settings.keys() & {"model", "models"}:
        settings[key] = [_code_from(home, item) for item in listed(settings[key])]
    return settings


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise NonlinError(f"{path} is too long for a study file, which has at most 1 MB.")
        # Notepad may add a byte-order mark, and PowerShell's > writes UTF-16.
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise NonlinError(f"Cannot read the study file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NonlinError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        hint = f" {_BACKSLASHES}" if b"\\" in content else ""
        raise NonlinError(f"{path} is not valid TOML: {error}.{hint}") from None
    except RecursionError:
        raise NonlinError(f"{path} is nested too deeply for a study file.") from None


def _data_from(home: Path, item: Any) -> Any:
    if isinstance(item, dict):
        return item | ({"source": _data_from(home, item["source"])} if "source" in item else {})
    if not isinstance(item, str):
        raise NonlinError(f"data cannot be {item!r}. Give a name or a path, in quotes.")
    return _beside(home, item)


def _code_from(home: Path, item: Any) -> Any:
    if isinstance(item, dict) and "name" in item:
        return item | {"name": _code_from(home, item["name"])}
    if not isinstance(item, str):
        raise NonlinError(f"Code cannot be named by {item!r}. Give a name or file.py:function.")
    file = split_call(item)[0].rpartition(":")[0]
    return _beside(home, file) + item.strip().removeprefix(file) if file.endswith(".py") else item


def _path(text: str) -> Path:
    if min(text, default=" ") < " ":
        raise NonlinError(f"The path {text!r} holds a control character. {_BACKSLASHES}")
    return user_path(text)


def _beside(home: Path, name: str) -> str:
    """A bare word that names nothing beside the file is left alone: it may be a built-in."""
    path = home / _path(name)
    is_path = "/" in name or "." in name or os.path.exists(path)  # noqa: PTH110
    return str(path) if is_path and home != Path() else name
