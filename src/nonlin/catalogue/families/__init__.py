"""The catalogue's entries, a file a family. A bare name means what it means in PyTorch."""

from nonlin.catalogue.families import (
    exponential,
    gated,
    periodic,
    piecewise,
    rectifier,
    sigmoidal,
    smooth,
)
from nonlin.formula.operators import plain

_FAMILIES = {
    "rectifier": rectifier.DEFINITIONS,
    "piecewise": piecewise.DEFINITIONS,
    "exponential": exponential.DEFINITIONS,
    "sigmoidal": sigmoidal.DEFINITIONS,
    "smooth": smooth.DEFINITIONS,
    "gated": gated.DEFINITIONS,
    "periodic": periodic.DEFINITIONS,
}

DEFINITIONS = {entry.name: entry for entries in _FAMILIES.values() for entry in entries}
FAMILY_OF = {entry.name: family for family, entries in _FAMILIES.items() for entry in entries}
LIBRARY = {
    plain(name): entry for entry in DEFINITIONS.values() for name in (entry.name, *entry.aliases)
}
