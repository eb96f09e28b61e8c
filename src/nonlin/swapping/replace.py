"""Step 3: make the new modules, put them into the model, and point its code at them."""

import ast
from collections import defaultdict
from collections.abc import Mapping

from torch import Tensor, nn

from nonlin.nn import ActivationFactory, ActivationModule
from nonlin.swapping import internals
from nonlin.swapping.inplace import adapt
from nonlin.swapping.kinds import kind_of
from nonlin.swapping.names import Role
from nonlin.swapping.reading.calls import Call, product_around
from nonlin.swapping.reading.expressions import with_operand
from nonlin.swapping.reading.methods import Method
from nonlin.swapping.rewriting import Edit, edited, rewrite
from nonlin.swapping.sites import Site, mark_placed


def build(model: nn.Module, sites: list[Site], make: ActivationFactory) -> dict[Site, nn.Module]:
    """A new module for each site. Calls of one attribute share theirs if it learns nothing."""
    modules: dict[Site, nn.Module] = {}
    for site in sites:
        module = _new_module(model, site, make)
        if site.first in modules and site.first.kind == site.kind and not module.state_dict():
            site.first.calls += site.calls
            site.calls = []
        else:
            modules[site] = module
    return modules


def install(sites: list[Site], modules: Mapping[Site, nn.Module], probing: bool = False) -> None:
    """Make sites run their modules. A probe is also handed the code that it stands in for."""
    # A call that does not change needs an attribute of its own if its old one is taken over.
    moved = {site: site.held for site in sites if site.first in modules and site.calls}
    edits: dict[Method, dict[ast.AST, Edit]] = defaultdict(dict)
    for site, module in {**moved, **modules}.items():
        _attach(site.owner, site.name, module)
        for call in site.calls:
            product = product_around(call) if isinstance(module, ActivationModule) else None
            if product and product not in edits[call.method]:
                edits[call.method][product] = _gated_call(call, site.name, product)
            elif call.attribute != site.name or not call.is_bare:
                edits[call.method][call.node] = _plain_call(call, site.name, probing)
    for method, changes in edits.items():
        assert method.tree is not None
        rewrite(method.owner, {method.name: edited(method.tree, changes)})


def close_fast_paths(model: nn.Module, sites: list[Site]) -> list[str]:
    """Stop PyTorch's encoders from fusing in their old activation, and return any caveat."""
    owners, zeroed_padding = {site.owner for site in sites}, False
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer) and module in owners:
            module.activation_relu_or_gelu = 0
        if isinstance(module, nn.TransformerEncoder) and not owners.isdisjoint(module.modules()):
            zeroed_padding |= getattr(module, "use_nested_tensor", False)
            module.use_nested_tensor = False
    caveat = "In evaluation, as in training, the encoder's outputs are no longer 0 at padding."
    return [caveat] if zeroed_padding else []


def passes_on_hooks(old: nn.Module) -> bool:
    """Hooks move to the replacement, unless they may need the old module's weights or buffers."""
    return not old.state_dict()


def _new_module(model: nn.Module, site: Site, make: ActivationFactory) -> nn.Module:
    channels, channel_dim = site.layouts[0] if len(set(site.layouts)) == 1 else (None, 1)
    module = make(channels=channels, channel_dim=channel_dim)
    if isinstance(module, ActivationModule):
        module.inplace = site.kind.inplace
    elif site.kind.inplace != bool((kind := kind_of(module)) and kind.inplace):
        adapt(module, overwrites_input=site.kind.inplace)
    if isinstance(site.held, nn.Module) and passes_on_hooks(site.held):
        own = internals.hooks(module)
        for name, hooks in internals.hooks(site.held).items():
            # Sharing the very table keeps the handles that remove the hooks working.
            vars(module)[name] = own[name] | hooks if name in own else hooks
    if (weight := _nearest_weight(model, site)) is not None:
        module.to(weight.device, weight.dtype)
    mark_placed(module, Role.HIDDEN if site.role is Role.UNKNOWN else site.role)
    return module.train((site.held if isinstance(site.held, nn.Module) else site.owner).training)


def _nearest_weight(model: nn.Module, site: Site) -> Tensor | None:
    """A weight from just before the site, or else from the smallest block around it."""
    children = list(internals.children(site.owner).items())
    position = next((i for i, (name, _) in enumerate(children) if name == site.name), -1)
    nearby = [child for _, child in reversed(children[: position + 1]) if child is not None]
    parts = site.path.split(".")
    around = [model.get_submodule(".".join(parts[:end])) for end in reversed(range(len(parts)))]
    weights = (weight for module in (*nearby, *around) for weight in module.parameters())
    return next((w for w in weights if w.is_floating_point() and w.itemsize > 1), None)


def _plain_call(call: Call, name: str, probing: bool) -> Edit:
    callee, extra = f"{call.method.self_name}.{name}", ""
    if probing and not call.attribute:
        extra = f", lambda _x: {with_operand(call.node, call.operand, '_x')}"
    return lambda write: f"{callee}({write(call.operand)}{extra})"


def _gated_call(call: Call, name: str, product: ast.BinOp) -> Edit:
    owner = call.method.self_name
    start = f"{owner}._nonlin_gate({owner}.{name}"
    if product.left is call.node:
        return lambda write: f"{start}, {write(call.operand)}, {write(product.right)})"
    # Keywords keep the order of evaluation, and with it the order of random draws.
    return lambda write: f"{start}, b={write(product.left)}, a={write(call.operand)})"


def _attach(owner: nn.Module, name: str, module: object) -> None:
    setattr(owner, name, module)
    if isinstance(owner, nn.TransformerDecoderLayer) and name == "activation":
        # When copied or unpickled, this class goes back to ReLU unless __dict__ has the entry.
        vars(owner)[name] = module
