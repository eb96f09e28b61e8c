"""Read from a model's structure and source where an activation's values go next."""

import ast
from collections.abc import Iterable, Iterator

from torch import nn

from nonlin.swapping.calls import loops_around, statement_of, uses_of
from nonlin.swapping.expressions import function_name, is_constant, receiver
from nonlin.swapping.kinds import has_weights
from nonlin.swapping.methods import Method
from nonlin.swapping.names import is_builtin
from nonlin.swapping.sites import Role

_APPLY_WEIGHTS = {"linear", "matmul", "mm", "addmm", "conv1d", "conv2d", "conv3d"}
_METADATA = {"shape", "size", "dim", "ndim", "dtype", "device", "numel"}


class Routes:
    """The first thing that happens to a value decides: weights, a product, or the model's end."""

    def __init__(self, methods: dict[nn.Module, list[Method]]) -> None:
        self._methods = methods
        self._homes = {
            child: (parent, name)
            for parent in reversed(methods)
            for name, child in parent._modules.items()
        }
        self._model = next(iter(methods))
        self._known: dict[tuple[Method, ast.AST, bool], Role] = {}

    def after_child(self, parent: nn.Module, name: str) -> Role:
        """The role of whatever the attribute `name` of `parent` returns."""
        if type(parent).forward is nn.Sequential.forward:
            return Role.HIDDEN if _weights_follow(parent, name) else self._after_module(parent)
        if isinstance(parent, nn.ModuleList | nn.ModuleDict):
            return self._after_item(parent, name)
        if is_builtin(type(parent)) and name in ("module", "_orig_mod"):  # A wrapper.
            return self._after_module(parent)
        return _first(self.after(method, call) for method, call in self._calls_of(parent, name))

    def after(self, method: Method, node: ast.AST, loops: bool = True) -> Role:
        """The role of the value of an expression."""
        key = (method, node, loops)
        if key not in self._known:
            self._known[key] = Role.UNKNOWN  # What a loop finds when it comes round to here.
            self._known[key] = self._follow(method, node, loops)
        return self._known[key]

    def _follow(self, method: Method, node: ast.AST, loops: bool) -> Role:
        parent = method.parents[node]
        match parent:
            case ast.BinOp(left, ast.Mult(), right) | ast.AugAssign(left, ast.Mult(), right) if (
                not is_constant(method, right if node is left else left)
            ):
                return Role.GATE
            case ast.BinOp(op=ast.MatMult()):
                return Role.HIDDEN
            case ast.Attribute(attr=name) if name in _METADATA:
                return Role.UNKNOWN
            case ast.Call() if role := _role_of_argument(method, parent):
                return role
            case ast.Return():
                return self._after_method(method)
            case ast.Assign([target]) | ast.AugAssign(target) | ast.AnnAssign(target):
                return self._after_variables(method, target, parent, loops)
            case ast.Expr(ast.Call() as call):  # An in-place call, or `outputs.append(y)`.
                is_append = isinstance(call.func, ast.Attribute) and call.func.attr == "append"
                changed = call.func if is_append or receiver(method, call) else call
                return self._after_variables(method, changed, parent, loops)
            case ast.expr() | ast.keyword():
                return self.after(method, parent, loops)
        return Role.UNKNOWN

    def _after_variables(self, method: Method, target: ast.AST, at: ast.stmt, loops: bool) -> Role:
        names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
        variables = [name for name in names if name not in method.scope]
        reads = (read for name in variables for read in _next_reads(method, name, at, loops))
        return _first(self.after(method, read, loops) for read in reads)

    def _after_method(self, method: Method) -> Role:
        callers = self._calls_of(method.owner, method.name)
        role = _first(self.after(caller, call) for caller, call in callers)
        return self._after_module(method.owner) if role is Role.UNKNOWN else role

    def _after_module(self, module: nn.Module) -> Role:
        return Role.OUTPUT if module is self._model else self.after_child(*self._homes[module])

    def _after_item(self, container: nn.Module, name: str) -> Role:
        if container is self._model:
            return Role.UNKNOWN
        roles = []
        for method, call in self._calls_of(*self._homes[container]):
            if not _is_chained(method, call):
                roles.append(self.after(method, call))
            elif _weights_follow(container, name):
                roles.append(Role.HIDDEN)
            else:
                roles.append(self.after(method, call, loops=False))
        return roles[0] if len(set(roles)) == 1 else Role.UNKNOWN

    def _calls_of(self, owner: nn.Module, name: str) -> Iterator[tuple[Method, ast.Call]]:
        for method in self._methods[owner]:
            for node in method.parents if method.reached else ():
                if isinstance(node, ast.Call) and name in _attributes_called(method, node):
                    yield method, node


def _first(roles: Iterable[Role]) -> Role:
    return next((role for role in roles if role is not Role.UNKNOWN), Role.UNKNOWN)


def _weights_follow(container: nn.Module, name: str) -> bool:
    later = list(container._modules.values())[list(container._modules).index(name) + 1 :]
    return any(child is not None and has_weights(child) for child in later)


def _role_of_argument(method: Method, call: ast.Call) -> Role | None:
    name = function_name(method, call) or getattr(call.func, "attr", "")
    if name.rstrip("_") == "mul":
        is_scaling = any(is_constant(method, argument) for argument in call.args)
        return None if is_scaling else Role.GATE
    if name.endswith("softmax"):
        return Role.SCORES
    layers = [method.owner._modules.get(child) for child in _attributes_called(method, call)]
    if any(isinstance(layer, nn.Module) and has_weights(layer) for layer in layers):
        return Role.HIDDEN
    return Role.HIDDEN if name in _APPLY_WEIGHTS else None


def _attributes_called(method: Method, call: ast.Call) -> list[str]:
    """The "a" of `self.a(x)`, of `self.a[0](x)`, and of `f(x)` inside `for f in self.a`."""
    if receiver(method, call):
        return []
    callee: ast.AST = call.func
    if isinstance(callee, ast.Name):
        callee = _looped_over(method, callee) or callee
    return [name for node in ast.walk(callee) if (name := method.own_attribute(node))]


def _looped_over(method: Method, variable: ast.Name) -> ast.expr | None:
    for loop in loops_around(method, variable):
        match loop:
            case ast.For(ast.Tuple(targets), ast.Call(ast.Name("zip"), iterables)):
                pairs = list(zip(targets, iterables, strict=False))
            case ast.For(target, iterable):
                pairs = [(target, iterable)]
            case _:
                continue
        for target, iterable in pairs:
            if any(getattr(node, "id", None) == variable.id for node in ast.walk(target)):
                return iterable
    return None


def _is_chained(method: Method, call: ast.Call) -> bool:
    """Whether this is the `x = layer(x)` of a loop over layers."""
    match method.parents[call], call:
        case ast.Assign([ast.Name(result)]), ast.Call(ast.Name(), [ast.Name(argument), *_]):
            return result == argument
    return False


def _next_reads(method: Method, variable: str, at: ast.stmt, loops: bool) -> Iterator[ast.Name]:
    """The reads of a variable after a statement, and in its loop's next round, until reset."""
    uses = uses_of(method, variable)
    start = (at.lineno, at.col_offset)
    statements = {use: statement_of(method, use) for use in uses}
    later = [use for use, of in statements.items() if (of.lineno, of.col_offset) > start]
    rounds = [later]
    if loops and (loop := next(loops_around(method, at), None)):
        inside = set(ast.walk(loop))
        again = [use for use in uses if use in inside and use not in later]
        rounds.insert(0, [use for use in later if use in inside] + again)
    for sequence in rounds:
        for use in sequence:
            if isinstance(use.ctx, ast.Load) or isinstance(statements[use], ast.AugAssign):
                yield use
            elif method.parents[statements[use]] is method.parents[at]:
                break
