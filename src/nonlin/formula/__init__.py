"""Formulas: read from text, differentiated, and written out for every array library."""

from nonlin.formula.codegen import Functions
from nonlin.formula.formula import Formula
from nonlin.formula.parameters import Parameter, Value
from nonlin.formula.reader import parse
from nonlin.formula.tree import Node, walk

__all__ = ["Formula", "Functions", "Node", "Parameter", "Value", "parse", "walk"]
