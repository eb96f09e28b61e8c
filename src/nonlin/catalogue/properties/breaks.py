"""The points at which a formula may stop being smooth, read from its structure."""

from typing import NamedTuple

import numpy as np

from nonlin.catalogue.properties.curves import curve_of
from nonlin.catalogue.properties.measured import Array
from nonlin.catalogue.properties.zeros import MOST_POINTS, distinct, zeros
from nonlin.formula import Node, walk
from nonlin.formula.calculus import differentiate
from nonlin.formula.operators import OPERATORS
from nonlin.formula.rewriting import TIDY, instantiate
from nonlin.formula.splines import DEGREES
from nonlin.formula.tree import number

_SUMS = ("add", "sub")


class Breaks(NamedTuple):
    points: Array
    landmarks: Array
    """The points, and those near which a narrow feature may hide: 1000 in exp(−(x − 1000)²)."""
    guards: list[Node]

    @property
    def certain(self) -> bool:
        """Whether every guard is a straight line, whose zero no search can miss."""
        return not any(differentiate(guard).varies for guard in self.guards)

    @property
    def endless(self) -> bool:
        return len(self.points) >= MOST_POINTS


def find_breaks(tree: Node) -> Breaks:
    points = np.empty(0)
    guards: list[Node] = []
    landmarks: dict[Node, Array] = {}
    for node in walk(tree):
        marks = distinct(np.zeros(1), *(landmarks[arg] for arg in node.args))
        for arg in node.args:
            if arg.varies and arg.op in _SUMS and node.op not in _SUMS:
                marks = distinct(marks, zeros(curve_of(arg), marks))
        for guard in _guards(node):
            slope = differentiate(guard)
            if slope.varies:  # it may touch zero, or cross it twice, between two samples
                marks = distinct(marks, zeros(curve_of(slope), marks))
            guards.append(guard)
            found = zeros(curve_of(guard), marks)
            points, marks = distinct(points, found), distinct(marks, found)
        landmarks[node] = marks
    return Breaks(points, np.union1d(landmarks[tree], points), list(dict.fromkeys(guards)))


def _guards(node: Node) -> list[Node]:
    if not node.args or (node.op == "pow" and node.args[1].is_whole_number):
        return []
    if node.op in DEGREES:  # a spline, whose knots are at whole numbers
        position, *coefficients = node.args
        knots = range(len(coefficients) - DEGREES[node.op] + 1)
        return [TIDY.build("sub", position, number(knot)) for knot in knots]
    guards = (instantiate(text, node.args, TIDY.build) for text in OPERATORS[node.op].breaks)
    return [guard for guard in guards if guard.varies]
