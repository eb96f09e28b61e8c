"""Find the calls of activations in the source of a method."""

import ast
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from types import FunctionType

from torch import nn

from nonlin.swapping.expressions import function_name, receiver, with_operand, written_out
from nonlin.swapping.kinds import kind_of, kind_of_class
from nonlin.swapping.methods import UNKNOWN, Method, place
from nonlin.swapping.names import ACTIVATIONS, Kind, kind_named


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

    @property
    def name_ends(self) -> set[tuple[int | None, int | None]]:
        """Where the names that make up this call end, to tell them from other mentions."""
        nodes = set(ast.walk(self.node)) - set(ast.walk(self.operand))
        names = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
        return {(name.end_lineno, name.end_col_offset) for name in names}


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


def needs_overwriting(call: Call) -> bool:
    """Whether the code may look at the tensor that an in-place call overwrote."""
    statement = statement_of(call.method, call.node)
    if isinstance(statement, ast.Expr):
        return True
    if not isinstance(call.operand, ast.Name):
        return not _is_fresh(call.method, call.operand)
    uses = uses_of(call.method, call.operand.id)
    at = uses.index(call.operand)
    stores = [i for i in range(at) if isinstance(uses[i].ctx, ast.Store)]
    if not stores or stores[-1] != at - 1:  # The caller's tensor, or one that may have an alias.
        return True
    origin = call.method.parents[uses[at - 1]]
    if isinstance(origin, ast.Assign) and not _is_fresh(call.method, origin.value):
        return True
    return any(isinstance(use.ctx, ast.Load) for use in uses[at + 1 : at + 2])


def gates_its_own_input(call: Call) -> bool:
    """Whether this is the `g = sigmoid(x)` of a later `x * g`: a Swish in two steps."""
    match call.method.parents[call.node], call.operand:
        case ast.Assign([ast.Name(result)]), ast.Name(operand) if result != operand:
            products = (node for node in call.method.parents if isinstance(node, ast.BinOp))
            spellings = {f"{operand} * {result}", f"{result} * {operand}"}
            return any(ast.unparse(product) in spellings for product in products)
    return False


def statement_of(method: Method, node: ast.AST) -> ast.stmt:
    while not isinstance(node, ast.stmt):
        node = method.parents[node]
    return node


def loops_around(method: Method, node: ast.AST) -> Iterator[ast.For | ast.While]:
    while node in method.parents:
        node = method.parents[node]
        if isinstance(node, ast.For | ast.While):
            yield node


def uses_of(method: Method, variable: str) -> list[ast.Name]:
    """A variable's occurrences as they run: a statement reads before it assigns."""

    def moment(use: ast.Name) -> tuple[int, int, bool, int, int]:
        statement = statement_of(method, use)
        is_store = isinstance(use.ctx, ast.Store)
        return statement.lineno, statement.col_offset, is_store, use.lineno, use.col_offset

    names = [node for node in method.parents if isinstance(node, ast.Name)]
    return sorted((name for name in names if name.id == variable), key=moment)


def _is_fresh(method: Method, node: ast.expr) -> bool:
    """Whether an expression makes a new tensor, not a view or another name of an old one."""
    if isinstance(node, ast.Call):
        tensor = receiver(method, node)
        return tensor is None or _is_fresh(method, tensor)
    return isinstance(node, ast.BinOp)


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
    if (name := method.own_attribute(node.func) or "") in held:
        return Call(method, node, operand, held[name], attribute=name)
    # In `nn.ReLU(inplace=True)(x)`, the inner call says what is computed.
    defining = node.func if isinstance(node.func, ast.Call) else node
    callee = method.resolve(defining.func)
    if defining is not node:
        kind = kind_of_class(callee) if isinstance(callee, type) else None
    else:
        kind = None if _belongs_to_a_module(method, node.func) else kind_of(callee)
    if kind is None or (inplace := _inplace_argument(method, defining, callee)) is UNKNOWN:
        return None
    certain = kind.name in ACTIVATIONS or not isinstance(callee, FunctionType)
    kind = replace(kind, inplace=kind.inplace or bool(inplace))
    return Call(method, node, operand, kind, certain=certain)


def _operand(call: ast.Call) -> ast.expr | None:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    if {None, "out"} & keywords.keys() or any(isinstance(arg, ast.Starred) for arg in call.args):
        return None
    return call.args[0] if call.args else keywords.get("input", keywords.get("x"))


def _belongs_to_a_module(method: Method, callee: ast.expr) -> bool:
    """Whether this is `self.block.act`, which is replaced where it is held."""
    if not isinstance(callee, ast.Attribute):
        return False
    holder = method.resolve(callee.value)
    return isinstance(holder, nn.Module) and callee.attr in {*vars(holder), *holder._modules}


def _inplace_argument(method: Method, call: ast.Call, callee: object) -> object:
    names = inspect.signature(callee).parameters if isinstance(callee, FunctionType | type) else ()
    arguments = dict(zip(names, call.args, strict=False))
    arguments |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return method.resolve(arguments["inplace"]) if "inplace" in arguments else False
