"""The methods of a model's own classes: their syntax trees, and what their names refer to."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePath
from tokenize import TokenError
from types import CodeType, FunctionType

from torch import fx, nn

from nonlin.swapping import internals, rewriting
from nonlin.swapping.names import is_library_code
from nonlin.swapping.rewriting import can_rewrap, closure_of, compile_method

UNKNOWN = object()

_CONTAINERS = nn.Sequential | nn.ModuleList | nn.ModuleDict
_COPY_PROTOCOL = ("__deepcopy__", "__copy__", "__reduce__", "__reduce_ex__")


@dataclass(eq=False)
class Method:
    """One method of one module. `reached` says that `forward` leads to it."""

    owner: nn.Module
    name: str
    function: FunctionType
    reached: bool
    why_not_rewritable: str

    @cached_property
    def tree(self) -> ast.FunctionDef | None:
        """None if the source is gone, or is no longer that of the code that runs."""
        return _parse(self.function)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        nodes = ast.walk(self.tree) if self.tree else ()
        return {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    @cached_property
    def scope(self) -> dict[str, object]:
        return scope_of(self.function) | {self.self_name: self.owner}

    @property
    def self_name(self) -> str:
        return next(iter(self.function.__code__.co_varnames), "self")

    @property
    def obstacle(self) -> str:
        """Why the method cannot be rewritten; empty if it can."""
        return self.why_not_rewritable if self.tree else "its source cannot be read"

    def resolve(self, node: ast.AST) -> object:
        """The object that a dotted name stands for, found without running anything."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.scope.get(name, UNKNOWN)
            case ast.Attribute(value, name):
                return attribute(self.resolve(value), name)
        return UNKNOWN

    def own_attribute(self, node: ast.AST) -> str | None:
        """Return "act" for `self.act`."""
        match node:
            case ast.Attribute(ast.Name(self.self_name), name):
                return name
        return None

    def is_in_loop(self, node: ast.AST) -> bool:
        parent = self.parents.get(node)
        return isinstance(parent, ast.For | ast.While) or bool(parent and self.is_in_loop(parent))


def methods_of(module: nn.Module) -> list[Method]:
    """The methods that neither PyTorch nor nonlin wrote, starting with `forward`."""
    versions: dict[str, list[FunctionType]] = {}  # Each method, then those that it overrides.
    for cls in type(module).__mro__:
        for name, value in vars(cls).items() if cls not in (nn.Module, object) else ():
            if inspect.isfunction(value) and inspect.isfunction(inspect.unwrap(value)):
                versions.setdefault(name, []).append(value)
    reached: dict[FunctionType, str] = {}
    pending = [("__call__", 0), ("forward", 0)]
    while pending:
        name, age = pending.pop()
        for function in versions.get(name, [])[age : age + 1]:
            if function not in reached:
                reached[function], used = name, names_in(function)
                pending += [(other, 0) for other in used]
                if "super" in used:  # It may call the versions that its class overrides.
                    pending += [(other, age + 1 if other == name else 1) for other in used]
    others = {found[0]: name for name, found in versions.items() if not name.startswith("__")}
    walks_children = any(internals.WAYS_TO_LIST_CHILDREN & {*names_in(f)} for f in reached)
    in_order = reached | others | reached  # Those reached come first, and keep their names.
    return [
        Method(
            module, name, inner, f in reached, _why_not_rewritable(module, name, f, walks_children)
        )
        for f, name in in_order.items()
        if not is_library_code(inner := inspect.unwrap(f))
    ]


def attribute(holder: object, name: str) -> object:
    """`getattr` that runs no property, and gives UNKNOWN for what is not there."""
    if holder is UNKNOWN:
        return UNKNOWN
    if isinstance(holder, nn.Module) and name not in vars(holder):
        for members in (internals.children, internals.parameters, internals.buffers):
            if name in members(holder):
                return members(holder)[name]
    value = inspect.getattr_static(holder, name, UNKNOWN)
    return value.__func__ if isinstance(value, staticmethod) else value


def scope_of(function: FunctionType) -> dict[str, object]:
    """The globals and enclosing variables that a function names."""
    names = names_in(function).keys() - set(function.__code__.co_varnames)
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    return found | closure_of(function)


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    """A code object and those of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def names_in(function: FunctionType) -> dict[str, None]:
    """The global and attribute names that a function uses, as an ordered set."""
    codes = _codes_in(inspect.unwrap(function).__code__)
    return dict.fromkeys(name for code in codes for name in code.co_names)


def place(function: FunctionType, line: int | None = None) -> str:
    """Where to look, as in "forward (model.py:12)"."""
    code = function.__code__
    return f"{function.__name__} ({PurePath(code.co_filename).name}:{line or code.co_firstlineno})"


def _why_not_rewritable(
    module: nn.Module, name: str, function: FunctionType, walks_children: bool
) -> str:
    cls = type(module)
    copiers = [getattr(cls, method, None) for method in _COPY_PROTOCOL]
    bound = [value.__func__ for value in vars(module).values() if inspect.ismethod(value)]
    if isinstance(module, fx.GraphModule):
        return "its code is generated from a graph: swap before tracing or exporting"
    if walks_children or isinstance(module, _CONTAINERS):
        return "a new child of this module would be run as one of its layers"
    if inspect.getattr_static(cls, name) is not function:
        return "the method is reached through super()"
    if name in vars(module) or function in bound or not can_rewrap(function):
        return "the method is wrapped"
    if any(isinstance(f, FunctionType) and f.__module__ != rewriting.__name__ for f in copiers):
        return "the class copies itself in its own way"
    return ""


@lru_cache(maxsize=1024)
def _parse(function: FunctionType) -> ast.FunctionDef | None:
    try:
        lines, start = inspect.getsourcelines(function.__code__)
        # Nesting, unlike dedenting, keeps columns and multi-line strings as they are.
        nested = lines[0][0].isspace()
        statement = ast.parse("if True:\n" * nested + "".join(lines)).body[0]
        tree = statement.body[0] if isinstance(statement, ast.If) else statement
        if not isinstance(tree, ast.FunctionDef):
            return None
        ast.increment_lineno(tree, start - 1 - nested)
        fresh = compile_method(function, ast.unparse(tree))
    except (OSError, SyntaxError, TokenError):
        return None
    return tree if _ingredients(fresh) == _ingredients(function.__code__) else None


def _ingredients(method: CodeType) -> list[object]:
    """Enough of compiled code to notice that its file was edited after it was imported."""
    return [
        (code.co_names, code.co_varnames, [c for c in code.co_consts if isinstance(c, int | float)])
        for code in _codes_in(method)
    ]
