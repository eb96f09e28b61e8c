"""The shape of any formula, computed from the formula: range, limits, kinks, gain and so on."""

from functools import lru_cache
from typing import Protocol

import numpy as np

from nonlin.catalogue.properties.analysis import analyse
from nonlin.catalogue.properties.breaks import find_breaks
from nonlin.catalogue.properties.curves import curve_of
from nonlin.catalogue.properties.gain import integrate_gain
from nonlin.catalogue.properties.record import Discontinuity, Interval, Kink, Properties
from nonlin.errors import NonlinError
from nonlin.formula import Formula, Node

__all__ = ["Discontinuity", "Interval", "Kink", "Properties", "gain_of", "properties_of"]


class _Labelled(Protocol):
    @property
    def equation(self) -> Formula: ...

    @property
    def label(self) -> str: ...


def properties_of(formula: Formula) -> Properties:
    """Return the formula's properties, with learned parameters at their initial values."""
    return _analysed(formula.frozen().stable)


def gain_of(f: _Labelled) -> float:
    """Return 1 / sqrt(E[f(z)²]) for standard normal z, without the cost of the other properties."""
    tree = f.equation.frozen().stable
    curve = curve_of(tree)
    with np.errstate(all="ignore"):
        gain = integrate_gain(lambda z: curve(z).values, find_breaks(tree).landmarks)
    if gain is None:
        raise NonlinError(
            f"{f.label!r} has no initialisation gain: its mean square on normal inputs is "
            "zero, infinite or undefined."
        )
    return gain


@lru_cache(maxsize=1024)
def _analysed(tree: Node) -> Properties:
    with np.errstate(all="ignore"):
        return analyse(tree)
