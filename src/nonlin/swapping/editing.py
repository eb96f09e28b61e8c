"""Put new modules into a model, and point its code at them."""

import ast
from collections import defaultdict
from collections.abc import Mapping

from torch import nn

from nonlin.nn import ActivationModule
from nonlin.swapping.calls import Call
from nonlin.swapping.expressions import is_constant, with_operand
from nonlin.swapping.methods import Method
from nonlin.swapping.rewriting import Edit, edited, rewrite
from nonlin.swapping.sites import Site


def install(model: nn.Module, modules: Mapping[Site, object], probing: bool = False) -> None:
    """Make each site run its module. A probe is also handed the code that it stands in for."""
    edits: dict[Method, dict[ast.AST, Edit]] = defaultdict(dict)
    for site, module in modules.items():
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
    _close_fast_paths(model, {site.owner for site in modules})


def product_around(call: Call) -> ast.BinOp | None:
    """The `f(a) * b` of a gated block, which one kernel can compute."""
    match product := call.method.parents[call.node]:
        case ast.BinOp(left, ast.Mult(), right) if not call.method.obstacle:
            factor = right if left is call.node else left
            return None if is_constant(call.method, factor) else product
    return None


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


def _close_fast_paths(model: nn.Module, owners: set[nn.Module]) -> None:
    """In evaluation, PyTorch's encoder fuses in the ReLU or GELU that it was built with."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer) and module in owners:
            module.activation_relu_or_gelu = 0
        if isinstance(module, nn.TransformerEncoder) and not owners.isdisjoint(module.modules()):
            module.use_nested_tensor = False
