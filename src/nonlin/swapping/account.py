"""What a swap changed, what it left on purpose, and what it could not change."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    """One activation: its dotted path in the model, what it was, and anything more to know."""

    path: str
    kind: str
    note: str = ""


@dataclass(frozen=True, repr=False)
class Changes:
    """The account of a swap. Every activation found is in exactly one of the three lists."""

    activation: str
    changed: tuple[Entry, ...]
    kept: tuple[Entry, ...]
    missed: tuple[Entry, ...]
    traced: bool

    def __repr__(self) -> str:
        groups = {
            f"Changed to {self.activation}": self.changed,
            "Left on purpose": self.kept,
            "Found but not changed": self.missed,
        }
        parts = [listing(title, entries) for title, entries in groups.items() if entries]
        if not parts:
            parts.append("Found no activation in the model.")
        if not self.traced:
            parts.append("The model was read but not run: pass example= to trace it as well.")
        return "\n".join(parts)


def listing(title: str, entries: tuple[Entry, ...]) -> str:
    """A titled table with one line for each entry."""
    paths = [entry.path or "(the model)" for entry in entries]
    path_width = max(map(len, paths))
    kind_width = max(len(entry.kind) for entry in entries)
    rows = (
        f"  {path:{path_width}}  {entry.kind:{kind_width}}  {entry.note}".rstrip()
        for path, entry in zip(paths, entries, strict=True)
    )
    return "\n".join([f"{title} ({len(entries)}):", *rows])
