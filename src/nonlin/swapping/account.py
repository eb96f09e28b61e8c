"""Step 4: say what a swap changed, what it left on purpose, and what it could not change."""

import logging
from dataclasses import dataclass

from torch import nn

from nonlin.catalogue import Activation, get
from nonlin.nn import ActivationLike, ActivationModule
from nonlin.swapping import internals
from nonlin.swapping.reading.calls import product_around
from nonlin.swapping.replace import passes_on_hooks
from nonlin.swapping.sites import Site

_log = logging.getLogger(__package__)


@dataclass(frozen=True)
class AccountLine:
    """One activation: its dotted path in the model, what it was, and anything more to know."""

    path: str
    kind: str
    note: str = ""


@dataclass(frozen=True, repr=False)
class Changes:
    """The account of a swap. Every activation found is in exactly one of the three lists."""

    activation: str
    changed: tuple[AccountLine, ...]
    kept: tuple[AccountLine, ...]
    missed: tuple[AccountLine, ...]
    traced: bool
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        groups = {
            f"Changed to {self.activation}": self.changed,
            "Left on purpose": self.kept,
            "Found but not changed": self.missed,
        }
        parts = [_listing(title, entries) for title, entries in groups.items() if entries]
        if not parts:
            parts.append("Found no activation in the model.")
        if not self.traced:
            parts.append("The model was read but not run: pass example= to trace it as well.")
        return "\n".join([*parts, *self.caveats])


def name_of(activation: ActivationLike, modules: dict[Site, nn.Module]) -> str:
    """What the account calls the new activation."""
    if isinstance(activation, str | Activation):
        return get(activation).label
    return " ".join(repr(next(iter(modules.values()), activation)).split())


def report(
    name: str,
    modules: dict[Site, nn.Module],
    kept: dict[Site, str],
    missed: dict[Site, str],
    caveats: list[str],
    traced: bool,
) -> Changes:
    """Write the account, and log any misses, since the caller may not read it."""
    changes = Changes(
        name,
        changed=tuple(_line(site, *_remarks(site, module)) for site, module in modules.items()),
        kept=tuple(_line(site, why) for site, why in kept.items()),
        missed=tuple(_line(site, why) for site, why in missed.items()),
        traced=traced,
        caveats=tuple(caveats),
    )
    if changes.missed:
        _log.warning(_listing("nonlin.swap could not change these activations", changes.missed))
    elif not changes.changed:
        _log.warning("nonlin.swap found no hidden activation to change.")
    return changes


def _remarks(site: Site, module: nn.Module) -> list[str]:
    is_gated = isinstance(module, ActivationModule) and any(map(product_around, site.calls))
    old = site.held if isinstance(site.held, nn.Module) else nn.Module()
    in_loop = any(call.method.is_in_loop(call.node) for call in site.calls)
    is_shared = in_loop or len(site.layouts) > 1 or len({call.turn for call in site.calls}) > 1
    remarks = {
        "fused with the product of its gated block": is_gated,
        "overwrites its input, as before": site.kind.inplace,
        "its old parameters are gone": bool(list(old.parameters())),
        "its hooks are gone": bool(internals.hooks(old)) and not passes_on_hooks(old),
        "several calls share its parameters": is_shared and bool(module.state_dict()),
    }
    return [remark for remark, applies in remarks.items() if applies]


def _line(site: Site, *remarks: str) -> AccountLine:
    again = f"another call of {site.first.name}" if site.first else ""
    return AccountLine(
        site.path, site.kind.name, "; ".join(filter(None, [site.source, again, *remarks]))
    )


def _listing(title: str, entries: tuple[AccountLine, ...]) -> str:
    """A titled table with one line for each entry."""
    paths = [entry.path or "(the model)" for entry in entries]
    path_width = max(map(len, paths))
    kind_width = max(len(entry.kind) for entry in entries)
    rows = (
        f"  {path:{path_width}}  {entry.kind:{kind_width}}  {entry.note}".rstrip()
        for path, entry in zip(paths, entries, strict=True)
    )
    return "\n".join([f"{title} ({len(entries)}):", *rows])
