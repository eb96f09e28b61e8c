"""`nonlin.swap`: survey the model, decide each site's fate, and carry that out."""

import logging

from torch import Tensor, nn

from nonlin.catalogue import Activation, get
from nonlin.errors import NonlinError
from nonlin.nn import ActivationFactory, ActivationLike, ActivationModule, factory, needs_channels
from nonlin.swapping.account import Changes, Entry, listing
from nonlin.swapping.calls import loops_around
from nonlin.swapping.editing import install, product_around
from nonlin.swapping.selection import Kinds, Paths, Selection
from nonlin.swapping.sites import InPlace, Role, Site, mark_placed
from nonlin.swapping.snapshot import Snapshot
from nonlin.swapping.survey import survey
from nonlin.swapping.tracing import refine

_log = logging.getLogger(__package__)


def swap(
    model: nn.Module,
    activation: ActivationLike,
    *,
    example: object = None,
    kinds: Kinds = None,
    paths: Paths = None,
    skip: Paths = None,
) -> Changes:
    """Replace the hidden activations of a model, in place, and say what became of each.

    `example` is an input: a tensor, a tuple of arguments or a dict of keyword arguments. With
    it the model is also run once, which gives channel counts and finds what reading cannot.
    `kinds` ("relu", nn.GELU) and `paths` ("layer4", "blocks.*.mlp") narrow the swap, and `skip`
    takes paths out of it. Gates and output layers change only if `kinds` or `paths` names them.
    After an error the model is as it was.
    """
    if not isinstance(model, nn.Module):
        raise NonlinError(f"swap takes a torch.nn.Module first, not {type(model).__name__}.")
    make, per_channel = factory(activation), needs_channels(activation)
    if per_channel and example is None:
        raise NonlinError(
            "This activation has parameters for each channel, which swap counts by running the "
            "model: pass an input as example=."
        )
    sites = survey(model)
    if example is not None:
        sites += refine(model, sites, example)
    selection = Selection(sites, kinds, paths, skip)

    kept, missed, modules = {}, {}, {}
    for site in sites:
        if why := _why_kept(site, selection):
            kept[site] = why
        elif why := _why_missed(site, selection) or (_why_no_width(site) if per_channel else ""):
            missed[site] = why
        else:
            modules[site] = _build(site, make, model)
    _merge_stateless(modules)
    _apply(model, [*kept, *missed], modules)

    changes = Changes(
        _label(activation, list(modules.values())),
        changed=tuple(_entry(site, *_remarks(site, module)) for site, module in modules.items()),
        kept=tuple(_entry(site, why) for site, why in kept.items()),
        missed=tuple(_entry(site, why) for site, why in missed.items()),
        traced=example is not None,
    )
    # Whoever ignores the account must still hear of these.
    if changes.missed:
        _log.warning(listing("nonlin.swap could not change these activations", changes.missed))
    elif not changes.changed:
        _log.warning("nonlin.swap found no hidden activation to change.")
    return changes


def _why_kept(site: Site, selection: Selection) -> str:
    if not selection.includes(site):
        return "not selected"
    is_hidden = site.role in (Role.HIDDEN, Role.UNKNOWN)
    return "" if is_hidden or selection.asks_for(site) else site.role


def _why_missed(site: Site, selection: Selection) -> str:
    doubt = site.doubt or (site.role if site.role is Role.UNKNOWN else "")
    if site.obstacle or not doubt or selection.asks_for(site):
        return site.obstacle
    return f"{doubt}: name it in paths= to change it"


def _why_no_width(site: Site) -> str:
    widths = sorted({channels for channels, _ in site.layouts})
    if len(set(site.layouts)) > 1:
        return (
            f"one call serves several layouts (widths {widths}), so it has no one set of channels"
        )
    return "" if widths else "the example did not reach it, so its channels are unknown"


def _build(site: Site, make: ActivationFactory, model: nn.Module) -> nn.Module:
    channels, channel_dim = site.layouts[0] if len(set(site.layouts)) == 1 else (None, 1)
    module = make(channels=channels, channel_dim=channel_dim)
    if site.overwrites:
        module = InPlace(module)
    if (weight := _nearest_weight(site, model)) is not None:
        module.to(weight.device, weight.dtype)
    mark_placed(module, Role.HIDDEN if site.role is Role.UNKNOWN else site.role)
    return module.train((site.held if isinstance(site.held, nn.Module) else site.owner).training)


def _nearest_weight(site: Site, model: nn.Module) -> Tensor | None:
    """A weight from just before the site, or else from the smallest block around it."""
    children = list(site.owner._modules.items())
    position = next((i for i, (name, _) in enumerate(children) if name == site.name), -1)
    nearby = [child for _, child in reversed(children[: position + 1]) if child is not None]
    parts = site.path.split(".")
    around = [model.get_submodule(".".join(parts[:end])) for end in reversed(range(len(parts)))]
    weights = (weight for module in (*nearby, *around) for weight in module.parameters())
    return next((w for w in weights if w.is_floating_point() and w.itemsize > 1), None)


def _merge_stateless(modules: dict[Site, nn.Module]) -> None:
    """Let one module serve all calls of an attribute if it learns nothing: no code need change."""
    for site, module in list(modules.items()):
        if (
            site.first in modules
            and not module.state_dict()
            and type(module) is type(modules[site.first])
        ):
            site.first.calls += site.calls
            del modules[site]


def _apply(model: nn.Module, unchanged: list[Site], modules: dict[Site, nn.Module]) -> None:
    # An activation that stays moves to a new attribute if its old one is taken over.
    moved = {site: site.held for site in unchanged if site.first in modules}
    snapshot = Snapshot(model)
    try:
        install(model, {**modules, **moved})
    except BaseException:
        snapshot.restore()
        raise


def _remarks(site: Site, module: nn.Module) -> list[str]:
    is_gated = isinstance(module, ActivationModule) and any(map(product_around, site.calls))
    old = site.held if isinstance(site.held, nn.Module) else nn.Module()
    in_loop = any(any(loops_around(call.method, call.node)) for call in site.calls)
    is_shared = in_loop or len(site.layouts) > 1 or len({call.turn for call in site.calls}) > 1
    remarks = {
        "fused with the product of its gated block": is_gated,
        "overwrites its input, as before": site.overwrites,
        "its old parameters are gone": bool(list(old.parameters())),
        "its hooks are gone": bool(old._forward_hooks or old._forward_pre_hooks),
        "several calls share its parameters": is_shared and bool(module.state_dict()),
    }
    return [remark for remark, applies in remarks.items() if applies]


def _entry(site: Site, *remarks: str) -> Entry:
    again = f"another call of {site.first.name}" if site.first else ""
    return Entry(site.path, site.kind.name, "; ".join(filter(None, [site.source, again, *remarks])))


def _label(activation: ActivationLike, modules: list[nn.Module]) -> str:
    if isinstance(activation, str | Activation):
        return get(activation).label
    made = [module.activation if isinstance(module, InPlace) else module for module in modules]
    return " ".join(repr(made[0] if made else activation).split())
