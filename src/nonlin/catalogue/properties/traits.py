"""Yes-or-no properties, to filter by.

Those of the catalogue are stored, so that `nonlin list` need not analyse every function.
After changing the catalogue, rewrite them with `python -m nonlin.catalogue.properties.traits`.
"""

import json
import math
from functools import cache
from pathlib import Path

from nonlin.catalogue import Activation, get, names

MEANINGS = {
    "monotonic": "Never falls, or never rises.",
    "continuous": "Has no jump, pole or hole.",
    "differentiable": "Has a continuous slope: class C¹ or better.",
    "smooth": "Has every derivative: class C∞.",
    "bounded": "Stays between two finite values.",
    "saturating": "Levels off on at least one side.",
    "learnable": "Has parameters that training changes.",
}
_STORED = Path(__file__).with_suffix(".json")


def traits_of(f: Activation) -> list[str]:
    shape = f.properties
    holds = {
        "monotonic": shape.monotonic,
        "continuous": shape.continuous,
        "differentiable": shape.smoothness >= 1,
        "smooth": math.isinf(shape.smoothness),
        "bounded": shape.bounded,
        "saturating": any(shape.saturation),
        "learnable": bool(f.formula.learned),
    }
    return [trait for trait in MEANINGS if holds[trait]]


def traits_by_name(name: str) -> list[str]:
    """Return the traits of a catalogue function, from the store if they are there."""
    return stored()[name] if name in stored() else traits_of(get(name))


@cache
def stored() -> dict[str, list[str]]:
    traits: dict[str, list[str]] = json.loads(_STORED.read_text(encoding="utf-8"))
    return traits


if __name__ == "__main__":
    lines = (f'  "{name}": {json.dumps(traits_of(get(name)))}' for name in names())
    _STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
