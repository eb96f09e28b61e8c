"""The points from which the gallery's script draws several functions on shared axes."""

import numpy as np

from nonlin.catalogue import Activation
from nonlin.reference.traces import heights_for, span_for, trace


def curves_of(functions: dict[str, Activation]) -> dict[str, object]:
    """For each function: how far it needs the x axis to reach, and its two lines."""
    reaches = {key: span_for([f])[1] for key, f in functions.items()}
    curves: dict[str, object] = {}
    for key, f in functions.items():
        # Beside another function, it may have to be drawn as far as that one reaches.
        wider = sorted({reach for reach in reaches.values() if reach >= reaches[key]})
        curves[key] = {"reach": wider[0], "lines": [_line(f, order, wider) for order in (0, 1)]}
    return curves


def _line(f: Activation, order: int, reaches: list[float]) -> dict[str, object]:
    traces = [trace(f, order, (-reach, reach), 321) for reach in reaches]
    near, far = traces[0], traces[-1]
    left, right = far.x < near.x[0], far.x > near.x[-1]
    x = np.concatenate([far.x[left], near.x, far.x[right]])
    y = np.concatenate([far.y[left], near.y, far.y[right]])
    return {
        "x": x.round(4).tolist(),
        "y": [None if np.isnan(value) else float(f"{value:.4g}") for value in y],
        "heights": {f"{r:g}": heights_for([t]) for r, t in zip(reaches, traces, strict=True)},
    }
