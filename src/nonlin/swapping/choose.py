"""Step 2: decide which sites change, which are left on purpose, and which cannot change."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from nonlin.errors import NonlinError, suggest
from nonlin.swapping.names import Role, standard_name
from nonlin.swapping.sites import Site

Paths: TypeAlias = str | Iterable[str] | None
Kinds: TypeAlias = str | type | Iterable[str | type] | None


class Selection:
    """The user's choice by kind and by path. One that matches nothing is refused."""

    def __init__(self, sites: list[Site], kinds: Kinds, paths: Paths, skip: Paths) -> None:
        self._kinds = _as_list("kinds", kinds, (str, type))
        self._paths = _as_list("paths", paths, (str,))
        self._skip = _as_list("skip", skip or None, (str,))
        names = sorted({site.kind.name for site in sites})
        for kind in self._kinds:
            if not any(_is_of_kind(site, kind) for site in sites):
                raise NonlinError(
                    f"The model has no activation of the kind {getattr(kind, '__name__', kind)!r}; "
                    f"it has {', '.join(names) or 'none'}."
                )
        for pattern in (*self._paths, *self._skip):
            if not any(_is_under(site, pattern) for site in sites):
                hint = suggest(pattern, {path for site in sites for path in _ancestry(site)})
                raise NonlinError(f"The model has no activation at or under {pattern!r}.{hint}")

    def includes(self, site: Site) -> bool:
        return (
            (not self._kinds or any(_is_of_kind(site, kind) for kind in self._kinds))
            and (not self._paths or any(_is_under(site, pattern) for pattern in self._paths))
            and not any(_is_under(site, pattern) for pattern in self._skip)
        )

    def asks_for(self, site: Site) -> bool:
        """Whether an included site is named itself, and not just as part of a block."""
        named = [pattern for pattern in self._paths if not pattern.endswith("*")]
        # Asking for "relu" does not mean the one in a loss, or a clamp that happens to equal it.
        is_plain = not site.doubt and site.role not in (Role.WEIGHT, Role.LOSS)
        by_kind = bool(self._kinds) and is_plain
        return by_kind or any(fnmatchcase(site.path, pattern) for pattern in named)


def choose(
    sites: list[Site], selection: Selection, per_channel: bool
) -> tuple[list[Site], dict[Site, str], dict[Site, str]]:
    """The sites to change, then those kept and those missed, each with its reason."""
    chosen, kept, missed = [], {}, {}
    for site in sites:
        is_named = selection.asks_for(site)
        doubt = site.doubt or (site.role if site.role is Role.UNKNOWN else "")
        if not selection.includes(site):
            kept[site] = "not selected"
        elif site.role not in (Role.HIDDEN, Role.UNKNOWN) and not is_named:
            kept[site] = site.role
        elif site.obstacle:
            missed[site] = site.obstacle
        elif doubt and not is_named:
            missed[site] = f"{doubt}: name it in paths= to change it"
        elif per_channel and not site.layouts:
            missed[site] = "the example did not reach it, so its channels are unknown"
        elif per_channel and len(set(site.layouts)) > 1:
            widths = sorted({channels for channels, _ in site.layouts})
            missed[site] = f"one call serves several layouts of channels (widths {widths})"
        else:
            chosen.append(site)
    return chosen, kept, missed


def _as_list(option: str, choice: Any, types: tuple[type, ...]) -> list[Any]:
    if choice is None:
        return []
    items = (
        list(choice) if isinstance(choice, Iterable) and not isinstance(choice, types) else [choice]
    )
    if not items or not all(isinstance(item, types) for item in items):
        wanted = "a name or a class" if type in types else "a path such as 'layer1.0'"
        raise NonlinError(f"`{option}` takes {wanted}, or a list of them, not {choice!r}.")
    return [item.strip() if isinstance(item, str) else item for item in items]


def _is_of_kind(site: Site, kind: str | type) -> bool:
    if isinstance(kind, type):
        return isinstance(site.held, kind)
    names = (site.kind.name.lower(), type(site.held).__name__.lower())
    return (standard_name(kind) or kind.lower()) in names


def _is_under(site: Site, pattern: str) -> bool:
    return any(fnmatchcase(path, pattern) for path in _ancestry(site))


def _ancestry(site: Site) -> list[str]:
    """The site's path and those above it; a second call of an attribute is under the first."""
    parts = site.path.split(".")
    above = [".".join(parts[:end]) for end in range(len(parts) + 1)]
    return [*above, site.first.path] if site.first else above
