"""Which sites the user chose, by kind and by path."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from nonlin.errors import NonlinError, suggest
from nonlin.swapping.names import standard_name
from nonlin.swapping.sites import Role, Site

Paths: TypeAlias = str | Iterable[str] | None
Kinds: TypeAlias = str | type | Iterable[str | type] | None


class Selection:
    """Refuses a choice that matches nothing, since that is a mistake in all likelihood."""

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
