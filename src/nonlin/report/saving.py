"""Writing a report's files, so that none is left from an earlier one and nobody else's is lost.

The report's files directly in a study's folder are nonlin's by their names. Anywhere else, a
manifest lists what nonlin wrote, with a hash of the content and a stamp of the results behind it.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from nonlin.errors import NonlinError
from nonlin.files import replacing, user_path
from nonlin.study import StoredStudy

MANIFEST = ".nonlin-files.json"

# Exports from before there were manifests are known by their names and by how they begin.
_OLDER_EXPORTS = {
    r"(ranking|verdicts|classes|layers|tuning|overall|paper|claims)\.(tex|md)": (
        rb"% Needs booktabs|\| (\\# \| )?(Activation|Claim) \|"
    ),
    r"(differences|curves|cost|diagnostics|functions|learned)(-\d+)?\.(pdf|svg|png)": (
        rb"(?s)(%PDF|<\?xml|\x89PNG).*[Mm]atplotlib"
    ),
    r"(summary|classes|trials|curves|diagnostics|predictions)\.csv": (
        rb"activation,(setting|model),|example,class"
    ),
    r"results\.json": rb'\{\s*"answer":',
}

# Only some studies have these, so an earlier study's must go. Each is known by how it begins.
_OCCASIONAL_FILES = {
    "tuning.csv": b"activation,model,data,seed,status,",
    "candidates.csv": b"formula,size,metric,first_val_score,",
}


class _Written(BaseModel):
    sha256: str
    stamp: str


_Manifest = dict[str, _Written]
_Fallback = Callable[[Path], _Manifest]
"""Says what nonlin wrote in a folder that has no manifest."""
_MANIFEST_FORMAT = TypeAdapter(_Manifest)


def destination(asked: str | os.PathLike[str] | None, usual: Path) -> Path:
    return usual if asked is None else user_path(asked)


def is_stored(study: StoredStudy) -> bool:
    """Tell a study that its folder holds from a table of scores, whose folder may be anyone's."""
    from_table = any(data.task == "scores" for data in study.data.values())
    return not from_table and (study.folder / "study.json").exists()


def save(study: StoredStudy, folder: Path, files: Mapping[str, str | bytes]) -> list[Path]:
    """Write the files, by their names within the folder. One that fails does not stop the rest."""
    if not is_stored(study) or folder.resolve() != study.folder.resolve():
        return save_listed(folder / MANIFEST, files, _stamp(study), partial(_older_exports, study))
    for name, start in _OCCASIONAL_FILES.items():
        with suppress(OSError):
            if name not in files and (folder / name).read_bytes().startswith(start):
                (folder / name).unlink()
    return _written(folder, files, _write_all(folder, _encoded(files)))


def save_listed(
    listing: Path, files: Mapping[str, str | bytes], stamp: str, otherwise: _Fallback = lambda _: {}
) -> list[Path]:
    """Write the files beside their manifest, and remove those it lists with another stamp."""
    folder, contents, manifest = listing.parent, _encoded(files), _read_manifest(listing, otherwise)
    for name, content in contents.items():
        _check_replaceable(folder / name, content, manifest.get(name))
    failures = _write_all(folder, contents)
    for name in contents.keys() - failures.keys():
        manifest[name] = _Written(sha256=_hash(contents[name]), stamp=stamp)
    return _written(folder, files, failures | _keep_only(stamp, listing, manifest))


def check_occasional(path: Path) -> None:
    """Refuse to begin a study that would replace someone else's file of this name."""
    if path.is_file() and not path.read_bytes().startswith(_OCCASIONAL_FILES[path.name]):
        raise NonlinError(f"The results would replace '{path}'. Move it, or choose another folder.")


def check_listed(listing: Path, names: Iterable[str]) -> None:
    """Find out before long work whether `save_listed` would refuse to replace these files."""
    manifest = _read_manifest(listing, lambda _: {})
    for name in names:
        _check_replaceable(listing.parent / name, b"", manifest.get(name))


def _encoded(files: Mapping[str, str | bytes]) -> dict[str, bytes]:
    return {
        name: content.encode(errors="replace") if isinstance(content, str) else content
        for name, content in files.items()
    }


def _written(folder: Path, names: Iterable[str], failures: dict[str, OSError]) -> list[Path]:
    for name, error in failures.items():
        raise NonlinError(f"Cannot write '{folder / name}': {error.strerror}.") from error
    return [folder / name for name in names]


def remove_stale(study: StoredStudy, folder: Path) -> None:
    """Remove what nonlin wrote here from other results, unless it has been edited since."""
    if manifest := _read_manifest(folder / MANIFEST, partial(_older_exports, study)):
        _keep_only(_stamp(study), folder / MANIFEST, manifest)


def _stamp(study: StoredStudy) -> str:
    runs = [
        (r.label, r.setting, r.trial.key, r.outcome.scores, r.outcome.train_seconds)
        for r in (*study.records, *study.tuning)
    ]
    judging = study.baselines, study.margin, study.looks
    return _hash(repr((runs, len(study.pending), judging)).encode())


def _check_replaceable(path: Path, content: bytes, written: _Written | None) -> None:
    if not path.is_file() or _file_hash(path) in (_hash(content), written and written.sha256):
        return
    reason = "has been changed since nonlin wrote it" if written else "is not this report's"
    raise NonlinError(
        f"'{path}' {reason}, so nothing was written there. Move it, or choose another folder."
    )


def _keep_only(stamp: str, listing: Path, manifest: _Manifest) -> dict[str, OSError]:
    """Remove the files that have another stamp, and store the manifest of the rest."""
    folder = listing.parent
    for name in [name for name, written in manifest.items() if written.stamp != stamp]:
        path = folder / name
        # What cannot be removed now stays listed, so that the next report tries again.
        with suppress(OSError):
            if _file_hash(path) == manifest[name].sha256:
                path.unlink()
            if not path.exists():
                del manifest[name]
            if path.parent != folder:
                path.parent.rmdir()
    return _write_all(folder, {listing.name: _MANIFEST_FORMAT.dump_json(manifest, indent=1)})


def _read_manifest(listing: Path, otherwise: _Fallback) -> _Manifest:
    folder = listing.parent
    try:
        listed = _MANIFEST_FORMAT.validate_json(listing.read_bytes())
    except (OSError, ValidationError):
        listed = otherwise(folder)
    # A folder may come from someone else, and its manifest must not reach outside it.
    root = folder.parent.resolve() / folder.name if folder.name == "export" else folder.resolve()
    return {
        name: written
        for name, written in listed.items()
        if "\0" not in name and (folder / name).resolve().is_relative_to(root)
    }


def _older_exports(study: StoredStudy, folder: Path) -> _Manifest:
    if not is_stored(study) or folder.resolve() != (study.folder / "export").resolve():
        return {}
    found = {}
    with suppress(OSError):
        last_command = (study.folder / "study.json").stat().st_mtime
        for path in (*folder.glob("*.*"), *folder.glob("[0-9]*-*/*.*")):
            for name, start in _OLDER_EXPORTS.items():
                if re.fullmatch(name, path.name) and re.match(start, content := path.read_bytes()):
                    stamp = "" if path.stat().st_mtime < last_command else _stamp(study)
                    written = _Written(sha256=_hash(content), stamp=stamp)
                    found[path.relative_to(folder).as_posix()] = written
    return found


def _write_all(folder: Path, contents: Mapping[str, bytes]) -> dict[str, OSError]:
    failures = {}
    for name, content in contents.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as scratch:
                scratch.write_bytes(content)
        except OSError as error:
            failures[name] = error
    return failures


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _file_hash(path: Path) -> str:
    try:
        return _hash(path.read_bytes()) if path.is_file() else ""
    except OSError:
        return ""
