"""Find the calls of activations in the source of a method."""

import ast
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType

from torch import nn

from nonlin.swapping.internals import children
from nonlin.swapping.kinds import kind_of, kind_of_class
from nonlin.swapping.names import ACTIVATIONS, Kind, kind_named
from nonlin.swapping.reading.expressions import (
    function_name,
    is_constant,
    receiver,
    with_operand,
    written_out,
)
from nonlin.swapping.reading.methods import UNKNOWN, Method, place


@dataclass(eq=False)
class Call:
    """An expression that applies an activation to `operand`."""

    method: Method
    node: ast.expr
    operand: ast.expr
    kind: Kind
    # The owner's attribute that is called, if it is one.
    attribute: str | None = None
    # False for arithmetic, such as a clamp, that may be there for another reason.
    certain: bool = True
    # Counts the calls of one attribute or kind. The two branches of an `if` count alike, so that
    # they share learned parameters: one may run in training and the other in evaluation.
    turn: int = 0

    @property
    def description(self) -> str:
        code = with_operand(self.node, self.operand, "x")
        return f"{code} in {place(self.method.function, self.node.lineno)}"

    @property
    def is_bare(self) -> bool:
        """Whether it is `f(x)`: a replacement would refuse a keyword or a second argument."""
        return (
            isinstance(self.node, ast.Call) and len(self.node.args) == 1 and not self.node.keywords
        )


def calls_in(methods: list[Method], held: dict[str, Kind]) -> list[Call]:
    """The calls in the order in which they run. `held` names the owner's activation attributes."""
    unread = list(methods)
    turns: Counter[str] = Counter()

    def read(method: Method) -> Iterator[Call]:
        unread.remove(method)
        yield from search(method, method.tree.body if method.tree else [])

    def search(method: Method, nodes: Iterable[ast.AST]) -> Iterator[Call]:
        nonlocal turns
        for node in nodes:
            name = method.own_attribute(node)
            if callee := next((other for other in unread if other.name == name), None):
                yield from read(callee)
            elif isinstance(node, ast.If | ast.IfExp):
                yield from search(method, [node.test])
                before, body = turns.copy(), _as_list(node.body)
                yield from search(method, body)
                turns, after = before, turns
                yield from search(method, _as_list(node.orelse))
                if not isinstance(body[-1], ast.Return):  # What follows a return is its `else`.
                    turns |= after
            elif isinstance(node, ast.expr) and (call := _as_call(method, node, held)):
                yield from search(method, [call.operand])
                key = f"self.{call.attribute}" if call.attribute else call.kind.name
                call.turn = turns[key]
                turns[key] += 1
                yield call
            else:
                yield from search(method, ast.iter_child_nodes(node))

    calls: list[Call] = []
    while unread:
        calls += read(unread[0])
    return calls


def gates_its_own_input(call: Call) -> bool:
    """Whether this is the `g = sigmoid(x)` of a later `x * g`: a Swish in two steps."""
    match call.method.parents[call.node], call.operand:
        case ast.Assign([ast.Name(result)]), ast.Name(operand) if result != operand:
            products = (node for node in call.method.parents if isinstance(node, ast.BinOp))
            spellings = {f"{operand} * {result}", f"{result} * {operand}"}
            return any(ast.unparse(product) in spellings for product in products)
    return False


def product_around(call: Call) -> ast.BinOp | None:
    """The `f(a) * b` of a gated block, which one kernel can compute."""
    match product := call.method.parents[call.node]:
        case ast.BinOp(left, ast.Mult(), right) if not (call.method.obstacle or call.kind.inplace):
            factor = right if left is call.node else left
            return None if is_constant(call.method, factor) else product
    return None


def _as_list(branch: list[ast.stmt] | ast.expr) -> list[ast.stmt] | list[ast.expr]:
    return branch if isinstance(branch, list) else [branch]


def _as_call(method: Method, node: ast.expr, held: dict[str, Kind]) -> Call | None:
    if found := written_out(method, node):
        return Call(method, node, found.operand, found.kind, certain=found.certain)
    if not isinstance(node, ast.Call):
        return None
    if tensor := receiver(method, node):
        # With arguments, `block.relu(x)` is more likely a layer than a tensor's method.
        kind = None if node.args or node.keywords else kind_named(function_name(method, node) or "")
        return Call(method, node, tensor, kind) if kind else None
    if (operand := _operand(node)) is None:
        return None
    # In `nn.ReLU(inplace=True)(x)`, the inner call says what is computed.
    defining = node.func if isinstance(node.func, ast.Call) else node
    callee, name = method.resolve(defining.func), method.own_attribute(node.func) or ""
    if defining is not node:
        kind = kind_of_class(callee) if isinstance(callee, type) else None
    else:
        kind = held.get(name) if _is_held_by_a_module(method, node.func) else kind_of(callee)
    if kind is None:
        return None
    inplace = _inplace_argument(method, defining, callee)
    kind = replace(kind, inplace=kind.inplace or bool(inplace))
    if name in held:
        return Call(method, node, operand, kind, attribute=name, certain=inplace is not UNKNOWN)
    certain = kind.name in ACTIVATIONS or not isinstance(callee, FunctionType)
    return None if inplace is UNKNOWN else Call(method, node, operand, kind, certain=certain)


def _operand(call: ast.Call) -> ast.expr | None:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    if {None, "out"} & keywords.keys() or any(isinstance(arg, ast.Starred) for arg in call.args):
        return None
    return call.args[0] if call.args else keywords.get("input", keywords.get("x"))


def _is_held_by_a_module(method: Method, callee: ast.expr) -> bool:
    """Whether this is like `self.block.act`, which is replaced where it is held."""
    if not isinstance(callee, ast.Attribute):
        return False
    holder = method.resolve(callee.value)
    return isinstance(holder, nn.Module) and callee.attr in {*vars(holder), *children(holder)}


def _inplace_argument(method: Method, call: ast.Call, callee: object) -> object:
    names = inspect.signature(callee).parameters if isinstance(callee, FunctionType | type) else ()
    arguments = dict(zip(names, call.args, strict=False))
    arguments |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return method.resolve(arguments["inplace"]) if "inplace" in arguments else False
