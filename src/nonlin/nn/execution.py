"""Whether layers run in nonlin's kernels or in stock PyTorch operations, and how exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypeAlias

from nonlin.errors import NonlinError
from nonlin.kernels.threads import set_threads

Engine: TypeAlias = Literal["fast", "reference"]

_engine: Engine = "fast"
_may_round_products = False


@contextmanager
def execution(engine: Engine | None = None, threads: int | None = None) -> Iterator[None]:
    """Choose the engine and the kernels' thread count, for the whole process, in this block."""
    global _engine
    if engine not in (None, "fast", "reference"):
        raise NonlinError(f"The engine is 'fast' or 'reference', not {engine!r}.")
    outer_engine, _engine = _engine, engine or _engine
    outer_threads = set_threads(threads) if threads else None
    try:
        yield
    finally:
        _engine = outer_engine
        if threads:
            set_threads(outer_threads)


def current_engine() -> Engine:
    return _engine


@contextmanager
def rounded_products(allowed: bool) -> Iterator[None]:
    """Whether the dense kernels may round their factors to bfloat16 in this block."""
    global _may_round_products
    outer, _may_round_products = _may_round_products, allowed
    try:
        yield
    finally:
        _may_round_products = outer


def may_round_products() -> bool:
    return _may_round_products
