"""Step 1: read a model, without running it, and list every site where an activation may run."""

import ast
import re
from collections.abc import Iterator
from itertools import count

import torch
from torch import nn
from torch.ao.nn.quantized import Quantize
from torch.nn.utils.parametrize import ParametrizationList

from nonlin.nn import ActivationModule
from nonlin.swapping import internals
from nonlin.swapping.kinds import kind_of, torch_name
from nonlin.swapping.names import (
    ACTIVATIONS,
    Kind,
    Role,
    is_library_code,
    kind_in_class_name,
    kinds_in_graph,
    names_a_loss,
    standard_name,
)
from nonlin.swapping.reading.calls import Call, calls_in, gates_its_own_input
from nonlin.swapping.reading.expressions import is_constant
from nonlin.swapping.reading.mentions import Mentions
from nonlin.swapping.reading.methods import Method, methods_of, names_in
from nonlin.swapping.reading.roles import Roles
from nonlin.swapping.sites import Site, role_when_placed

_SOUNDS_LIKE_ONE = re.compile(r"(act|activation|nonlin(earity)?)_?(fn|func|function|layer)?\d*")
_TRANSFORMER_LAYERS = nn.TransformerEncoderLayer | nn.TransformerDecoderLayer
_NORMALISERS = nn.Softmax | nn.LogSoftmax | nn.Softmin | nn.Softmax2d


def find(model: nn.Module) -> list[Site]:
    """The sites of a model, in the order of its modules."""
    if is_library_code(type(model)) and (kind := kind_of(model)):
        return [Site("", kind, model, obstacle="it cannot replace itself: use f.module()")]
    sites = _Search(model).within(model)
    is_quantised = any(isinstance(module, Quantize) for module in model.modules())
    for site in sites:
        if is_quantised or isinstance(site.owner, internals.FusedForQuantising):
            site.obstacle = "quantised, or fused for that: swap before fusing and converting"
    return sites


class _Search:
    def __init__(self, model: nn.Module) -> None:
        self._paths = {module: path for path, module in model.named_modules()}
        self._methods = {module: methods_of(module) for module in self._paths}
        self._roles = Roles(self._methods)
        self._mentions = Mentions(model)
        self._visited: set[nn.Module] = set()

    def within(self, module: nn.Module) -> list[Site]:
        self._visited.add(module)
        path = self._paths[module]
        sites = _built_in_sites(module, path)
        if isinstance(module, torch.jit.ScriptModule):
            return sites
        # An entry in __dict__ hides a child of the same name, as in a copied decoder layer.
        members = {**internals.children(module), **vars(module)}
        members.pop("forward", None)
        held = {name: kind for name, value in members.items() if (kind := kind_of(value))}
        methods = [method for method in self._methods[module] if _is_relevant(method, held)]
        calls = calls_in(methods, held)
        own = list(self._functional_sites(module, calls))
        for name, value in members.items():
            if name in held:
                own += (found := self._held_sites(module, name, held[name], methods, calls))
                sites += found
            elif isinstance(value, nn.Module) and value in self._paths:
                if value not in self._visited:
                    sites += self.within(value) or _unrecognised(module, path, name, value)
            else:
                sites += _unrecognised(module, path, name, value)
        _give_names(own, module, path)
        functional = [site for site in own if site.held is None]
        return [*sites, *functional, *self._mentioned_sites(module, methods, calls)]

    def _held_sites(
        self, owner: nn.Module, name: str, kind: Kind, methods: list[Method], calls: list[Call]
    ) -> list[Site]:
        """One site for each place that calls the attribute, or one for all if they must share."""
        calls = [call for call in calls if call.attribute == name]
        users = [method for method in methods if name in names_in(method.function)]
        groups = [calls]
        if calls and all(method.reached and not method.obstacle for method in users):
            turns = sorted({call.turn for call in calls})
            groups = [[call for call in calls if call.turn == turn] for turn in turns]
        sites = [self._site(owner, each[0].kind if each else kind, each, name) for each in groups]
        for site in sites:
            site.first = None if site is sites[0] else sites[0]
            # A call with more arguments has to be rewritten, which its method may not allow.
            unusual = [call.method.obstacle for call in site.calls if not call.is_bare]
            if any(call.kind != site.kind or not call.certain for call in site.calls):
                site.obstacle = "it works in place at some calls and not at others"
            site.obstacle = (
                site.obstacle or _attribute_read(name, users) or max(unusual, default="")
            )
        return sites

    def _functional_sites(self, owner: nn.Module, calls: list[Call]) -> Iterator[Site]:
        sites: dict[object, Site] = {}
        for call in calls:
            # Unfamiliar arithmetic is worth naming only if a layer follows it.
            is_unfamiliar = not call.certain and call.kind.name not in ACTIVATIONS
            if call.attribute or (is_unfamiliar and self._after(call) is not Role.HIDDEN):
                continue
            site = self._site(owner, call.kind, [call])
            site.obstacle = site.obstacle or call.method.obstacle
            key = (call.kind, call.turn, site.role, site.obstacle, site.doubt)
            if key in sites:
                sites[key].calls.append(call)
            else:
                yield sites.setdefault(key, site)

    def _site(self, owner: nn.Module, kind: Kind, calls: list[Call], name: str = "") -> Site:
        site = Site("", kind, owner, name, getattr(owner, name) if name else None, calls)
        if kind.name == "glu":
            site.role, site.obstacle = Role.GATE, "it halves its input: use nonlin.nn.Gated"
        elif any(map(gates_its_own_input, calls)):
            site.obstacle = "it multiplies its own input: write the product as one expression"
        elif role := _certain_role(site):
            site.role = role
        else:
            roles = set(map(self._after, calls)) or {self._roles.of(owner, name)}
            site.role = roles.pop() if len(roles) == 1 else Role.UNKNOWN
            site.role_is_certain = False
            if site.role is Role.UNKNOWN and isinstance(site.held, ActivationModule):
                site.role = Role.HIDDEN
        return site

    def _after(self, call: Call) -> Role:
        return self._roles.of(call.method.owner, call.node)

    def _mentioned_sites(
        self, owner: nn.Module, methods: list[Method], calls: list[Call]
    ) -> list[Site]:
        """Sites for the activations that the owner's code mentions but does not plainly call."""
        sites = {}
        for kind, where, why, in_loss in self._mentions.in_module(owner, methods, calls):
            role, obstacle = Role.LOSS if in_loss else Role.UNKNOWN, f"in {where}: {why}"
            site = Site(self._paths[owner], kind, owner, role=role, obstacle=obstacle)
            sites[kind.name, role, obstacle] = site
        return list(sites.values())


def _certain_role(site: Site) -> Role | None:
    """The role of a site, if that does not depend on where its values go."""
    owner, calls = type(site.owner), site.calls
    if role := role_when_placed(site.held):
        return role
    in_a_loss = calls and all(names_a_loss(call.method.name) for call in calls)
    if in_a_loss or owner.__name__.endswith("Loss"):
        return Role.LOSS
    on_constants = calls and all(is_constant(call.method, call.operand) for call in calls)
    if on_constants or issubclass(owner, ParametrizationList):
        return Role.WEIGHT
    is_ours = owner.__module__.startswith("nonlin.") and not issubclass(owner, nn.Sequential)
    is_layer = is_ours or issubclass(owner, _TRANSFORMER_LAYERS)
    return Role.HIDDEN if is_layer or not site.kind.squashes else None


def _built_in_sites(module: nn.Module, path: str) -> list[Site]:
    """The sites in TorchScript and in recurrent or quantised layers, which cannot be reached."""
    name = type(module).__name__
    role, obstacle = Role.UNKNOWN, f"built into PyTorch's {name}"
    if isinstance(module, torch.jit.ScriptModule):
        kinds = kinds_in_graph(internals.scripted_code(module))
        obstacle = "inside TorchScript: swap before scripting"
    elif isinstance(module, nn.RNN | nn.RNNCell):
        kinds = [Kind(module.nonlinearity, squashes=False)]
    elif isinstance(module, nn.RNNBase | nn.RNNCellBase):
        kinds, role = [Kind("sigmoid", squashes=True), Kind("tanh", squashes=True)], Role.GATE
    elif isinstance(module, _NORMALISERS):
        kinds, role = [Kind(name.lower(), squashes=True)], Role.NORMALISER
    else:
        is_opaque = (
            is_library_code(type(module)) and type(module).forward is not nn.Sequential.forward
        )
        kinds = [kind] if is_opaque and (kind := kind_in_class_name(name)) else []
    return [Site(path, kind, module, role=role, obstacle=obstacle) for kind in kinds]


def _unrecognised(owner: nn.Module, path: str, name: str, value: object) -> list[Site]:
    """A site for what is named like an activation, such as a maxout, but does not act like one."""
    if not (_SOUNDS_LIKE_ONE.fullmatch(name) and callable(value)) or is_library_code(type(value)):
        return []
    kind = Kind(getattr(value, "__name__", type(value).__name__), squashes=False)
    obstacle = "named like an activation, but not found to be an element-wise curve"
    return [Site(f"{path}.{name}".lstrip("."), kind, owner, obstacle=obstacle)]


def _is_relevant(method: Method, held: dict[str, Kind]) -> bool:
    """Whether a method may run an activation. A framework's base class brings hundreds more."""
    return method.reached or any(
        name in held or standard_name(name) or torch_name(method.scope.get(name))
        for name in names_in(method.function)
    )


def _attribute_read(name: str, users: list[Method]) -> str:
    """The obstacle in `self.act.weight`: a replacement would have no such attribute."""
    for method in users:
        for node in method.parents if method.reached else ():
            match node:
                case ast.Attribute(holder, read) if method.own_attribute(holder) == name:
                    if not hasattr(nn.Module(), read):
                        return f"the model reads its attribute {read!r}"
    return ""


def _give_names(sites: list[Site], owner: nn.Module, path: str) -> None:
    """Number the sites that need an attribute of their own: relu_1, relu_2..."""
    taken = set(dir(owner)) if sites else set()
    for site in sites:
        if site.first or not site.name:
            stem = site.name or (site.kind.name if site.kind.name.isidentifier() else "activation")
            names = (f"{stem}_{number}" for number in count(2 if site.first else 1))
            site.name = next(name for name in names if name not in taken)
            taken.add(site.name)
        site.path = f"{path}.{site.name}".lstrip(".")
