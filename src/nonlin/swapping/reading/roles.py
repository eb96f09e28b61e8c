"""Follow values through a model's source to the first thing that happens to them.

Weights make an activation hidden, a product makes it a gate, and so on. `running.dataflow`
applies the same rule to a run.
"""

import ast
from contextlib import suppress

from torch import nn

from nonlin.swapping.internals import WRAPPED, children
from nonlin.swapping.kinds import has_weights
from nonlin.swapping.names import Role, is_library_code
from nonlin.swapping.reading.expressions import function_name, is_constant
from nonlin.swapping.reading.methods import UNKNOWN, Method, attribute

Member = tuple[nn.Module, str]
# Where a value may have come from: attributes of modules, and expressions in their code.
Sources = set[tuple[nn.Module, str | ast.AST]]

_APPLY_WEIGHTS = {"linear", "matmul", "mm", "addmm", "conv1d", "conv2d", "conv3d"}
_METADATA = {"shape", "size", "dim", "ndim", "dtype", "device", "numel"}


class Roles:
    def __init__(self, methods: dict[nn.Module, list[Method]]) -> None:
        self._methods = methods
        self._roles: dict[tuple[nn.Module, str | ast.AST], Role] = {}
        self._results: dict[Member, Sources] = {}

    def of(self, owner: nn.Module, source: str | ast.AST) -> Role:
        """The role of what an attribute of `owner` returns, or of an expression in its code."""
        if not self._results:
            self.decide(self._result(next(iter(self._methods)), "forward"), Role.OUTPUT)
            for module in self._methods:  # Some are called in ways that cannot be followed.
                self._result(module, "forward")
        return self._roles.get((owner, source), Role.UNKNOWN)

    def decide(self, sources: Sources, role: Role) -> None:
        for source in sources:
            self._roles.setdefault(source, role)

    def call(self, owner: nn.Module, name: str, given: Sources) -> Sources:
        """The undecided sources of the result, when a child or a method is called."""
        if (child := children(owner).get(name)) is not None and has_weights(child):
            self.decide(given, Role.HIDDEN)
        inner = self._result(owner, name) if child is None else self._result(child, "forward")
        return {s for s in (*given, *inner) if s not in self._roles} | {(owner, name)}

    def _result(self, module: nn.Module, name: str) -> Sources:
        if (module, name) not in self._results:
            result = self._results[module, name] = set()  # What a recursive call finds.
            is_chain = attribute(module, "forward") is nn.Sequential.forward
            for child in children(module) if name == "forward" else ():
                if is_chain or (child in WRAPPED and is_library_code(type(module))):
                    result = self.call(module, child, result)
            for method in self._methods.get(module, ()):
                if method.name == name and method.tree:
                    (reader := _Reader(self, method)).read(*method.tree.body)
                    result = result | reader.returned
            self._results[module, name] = result
        return self._results[module, name]


class _Reader:
    """Steps through one method, keeping the sources of each variable."""

    def __init__(self, roles: Roles, method: Method) -> None:
        self.returned: Sources = set()
        self._roles, self._method = roles, method
        self._variables: dict[str, Sources] = {}
        self._layers: dict[str, Member] = {}  # The variables of loops over layers.

    def read(self, *nodes: ast.AST) -> Sources:
        return {source for node in nodes for source in self._read(node)}

    def _read(self, node: ast.AST) -> Sources:
        match node:
            case ast.Name(name):
                return self._variables.get(name, set())
            case ast.Call() | ast.BinOp():
                return self._operation(node) | {(self._method.owner, node)}
            case ast.Return(ast.expr() as value):
                self.returned |= self.read(value)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self.read(value))
            case ast.AugAssign(target, operator, value):
                self._assign(target, self.read(ast.BinOp(target, operator, value)))
            case ast.Expr(ast.Call(callee) as call):  # `x.tanh_()`, `tanh_(x)` or `ys.append(y)`
                self._assign(
                    call if self._method.resolve(callee) is not UNKNOWN else callee, self.read(call)
                )
            case ast.If(_, body, otherwise):
                before = dict(self._variables)
                self.read(*body)
                self._variables, after = before, self._variables
                self.read(*otherwise)
                self._variables |= {n: v | before.get(n, set()) for n, v in after.items()}
            case ast.For(target, iterable, body):
                self._assign(target, self.read(iterable))
                for layers in self._rounds(target, iterable):
                    self._layers |= layers
                    self.read(*body)
            case _ if getattr(node, "attr", None) not in _METADATA:
                return self.read(*ast.iter_child_nodes(node))
        return set()

    def _operation(self, node: ast.Call | ast.BinOp) -> Sources:
        if isinstance(node, ast.BinOp):
            name = {ast.Mult: "mul", ast.MatMult: "matmul"}.get(type(node.op), "")
            operands, callees = [node.left, node.right], []
        else:
            name = function_name(self._method, node) or getattr(node.func, "attr", "")
            operands, callees = node.args, self._members(node.func)
        given = self.read(*ast.iter_child_nodes(node))
        if name.rstrip("_") == "mul" and not any(is_constant(self._method, o) for o in operands):
            self._roles.decide(given, Role.GATE)
        elif name.endswith("softmax") or name in _APPLY_WEIGHTS:
            self._roles.decide(given, Role.HIDDEN if name in _APPLY_WEIGHTS else Role.SCORES)
        return {s for callee in callees for s in self._roles.call(*callee, given)} or given

    def _assign(self, target: ast.AST, sources: Sources) -> None:
        for node in ast.walk(target):
            if isinstance(node, ast.Name) and node.id not in self._method.scope:
                is_reset = isinstance(node.ctx, ast.Store)
                self._variables[node.id] = sources if is_reset else sources | self.read(node)

    def _rounds(self, target: ast.expr, iterable: ast.expr) -> list[dict[str, Member]]:
        """What a loop's variables stand for in each round; two rounds if it is not over layers."""
        parts = iterable.args if isinstance(iterable, ast.Call) and iterable.args else [iterable]
        names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
        # From the right, so that the count of `enumerate` is left over.
        pairs = zip(names[::-1], map(self._items, parts[::-1]), strict=False)
        columns = {name: items for name, items in pairs if items}
        rows = zip(*columns.values(), strict=False)
        return [dict(zip(columns, row, strict=True)) for row in rows] or [{}, {}]

    def _members(self, callee: ast.expr) -> list[Member]:
        match callee:
            case ast.Name(name) if name in self._layers:
                return [self._layers[name]]
            case ast.Attribute(holder, name):
                owner = self._method.resolve(holder)
                return [(owner, name)] if isinstance(owner, nn.Module) else []
        return self._items(callee)

    def _items(self, node: ast.expr) -> list[Member]:
        """The layers that `self.layers`, `self.layers[:-1]` or `self.layers[i]` may stand for."""
        holder = self._method.resolve(node.value if isinstance(node, ast.Subscript) else node)
        if not isinstance(holder, nn.Module):
            return []
        names = list(children(holder))
        with suppress(ValueError, TypeError, IndexError):  # An unknown index may pick any layer.
            match getattr(node, "slice", None):
                case ast.Slice(low, high, step):
                    ends = [ast.literal_eval(end) if end else None for end in (low, high, step)]
                    names = names[slice(*ends)]
                case ast.expr() as index:
                    key = ast.literal_eval(index)
                    names = [key if key in names else names[key]]
        return [(holder, name) for name in names]
