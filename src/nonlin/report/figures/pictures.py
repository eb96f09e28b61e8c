"""The picture that a task stores of its data, beside what each activation's model made of it."""

import io
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from numpy.typing import NDArray
from PIL import PngImagePlugin

from nonlin.reference.charts import Chart, literal
from nonlin.report import wording
from nonlin.report.analysis import Analysis
from nonlin.report.figures.common import WIDTH, Exhibit, name
from nonlin.study import Picture

_MOST_PICTURES = 15
_COLUMNS = 4
_MOST_PIXELS = 4096**2
_DRAWN_SIZE = 512
_MOST_DECADES = 6


class _Panel(NamedTuple):
    title: str
    values: NDArray[np.float64]
    """Colours from 0 to 1 for a photo, and one quantity for a map."""
    caption: str

    @property
    def is_map(self) -> bool:
        return self.values.ndim == 2


def pictures(analysis: Analysis) -> Iterator[Exhibit]:
    data = analysis.comparison.data.picture
    original = _panel(data, literal(wording.capitalised(data.caption), 24)) if data else None
    stored = {
        contender: (min(found), found[min(found)])
        for contender in analysis.ranked
        if (found := {n: r.outcome.picture for n, r in contender.runs.items() if r.outcome.picture})
    }
    results = []
    for contender, (seed, picture) in list(stored.items())[:_MOST_PICTURES]:
        score = wording.score(contender.scores.get(seed, math.nan), analysis.metric)
        if panel := _panel(picture, f"{name(contender.label, 22)}\n{literal(score)}"):
            results.append(panel)
    if not results and not original:
        return
    caption = []
    if results:
        seeds = {seed for seed, _ in stored.values()}
        which = f"seed {min(seeds)}" if len(seeds) == 1 else "its first seed that ended"
        caption.append(
            f"Each activation's picture ({wording.in_sentence(results[0].caption)}) is from "
            f"{which}, with that run's {analysis.score_name} above it."
        )
    if any(panel.is_map for panel in results):
        caption.append("The maps share one scale of colour.")
    if len(stored) > _MOST_PICTURES:
        caption.append(f"Only the best {_MOST_PICTURES} are shown.")
    if len(results) < min(len(stored), _MOST_PICTURES) or (data and not original):
        caption.append("A stored picture that could not be read is left out.")
    yield Exhibit("pictures", " ".join(caption), _chart(original, results))


def _panel(picture: Picture, title: str) -> _Panel | None:
    """Decode a picture. A folder may come from anyone, so its bytes may be anything."""
    try:
        with PngImagePlugin.PngImageFile(io.BytesIO(picture.png)) as image:
            if image.width * image.height > _MOST_PIXELS:
                return None
            white = 65535 if image.mode.startswith("I") and picture.limits else 255
            decoded = image.convert("F" if picture.limits else "RGB")
    except (OSError, SyntaxError, ValueError):
        return None
    decoded.thumbnail((_DRAWN_SIZE, _DRAWN_SIZE))
    values = np.clip(np.asarray(decoded, np.float64) / white, 0, 1)
    if picture.limits:
        low, high = picture.limits
        if not math.isfinite(high - low):
            return None
        values = low + (high - low) * values
    return _Panel(title, values, picture.caption)


def _chart(original: _Panel | None, results: list[_Panel]) -> Chart:
    panels = [original, *results] if original else results
    columns = (
        len(panels) if len(panels) <= _COLUMNS else 3 if len(panels) in (5, 6, 9) else _COLUMNS
    )
    rows = math.ceil(len(panels) / columns)
    height, width = panels[0].values.shape[:2]
    maps = [panel for panel in results if panel.is_map]
    scales = bool(maps) + bool(original and original.is_map)
    side = min(3.0, WIDTH / columns) * float(np.clip(height / width, 0.3, 1.5))
    lines = max(panel.title.count("\n") + 1 for panel in panels)
    chart = Chart(WIDTH, rows * (side + 0.18 * lines) + 0.55 * bool(scales))
    ratios = [side] * rows + [0.1] * bool(scales)
    grid = chart.add_gridspec(len(ratios), columns, height_ratios=ratios)
    shared = _shared_scale(maps) if maps else None
    for index, panel in enumerate(panels):
        axes = chart.add_subplot(grid[divmod(index, columns)])
        if panel is original and panel.is_map:
            image = _show(axes, panel, *_own_scale(panel))
            _add_scale(chart.add_subplot(grid[-1, 0]), image, "")
        else:
            image = _show(axes, panel, "magma", shared)
        if maps and panel is maps[0]:
            _add_scale(chart.add_subplot(grid[-1, scales - 1 :]), image, panel.caption)
    return chart


def _show(axes: Axes, panel: _Panel, colours: str, scale: Normalize | None) -> AxesImage:
    axes.set_axis_off()
    axes.set_anchor("N")  # Centred in a taller cell, it would be left no room for its title.
    axes.set_title(panel.title, size=9.5, loc="center")
    if not panel.is_map or scale is None:
        return axes.imshow(panel.values, interpolation="none")
    values = np.maximum(panel.values, scale.vmin or 0)  # A logarithmic scale has no place for 0.
    return axes.imshow(values, colours, scale, interpolation="none")


def _own_scale(panel: _Panel) -> tuple[str, Normalize]:
    low, high = float(panel.values.min()), float(panel.values.max())
    reach = max(-low, high)
    return (
        ("RdBu_r", Normalize(-reach, reach))
        if low < 0 < high
        else ("viridis", Normalize(low, high))
    )


def _shared_scale(maps: list[_Panel]) -> Normalize:
    """Errors can differ a thousandfold, so sizes get a logarithmic scale."""
    lowest = min(float(panel.values.min()) for panel in maps)
    peaks = [float(panel.values.max()) for panel in maps]
    if lowest < 0 or max(peaks) <= 0:
        return Normalize(lowest, max(peaks))
    return LogNorm(max(min(peaks) / 30, max(peaks) / 10**_MOST_DECADES), max(peaks))


def _add_scale(axes: Axes, image: AxesImage, caption: str) -> None:
    bar = axes.figure.colorbar(image, cax=axes, orientation="horizontal")
    bar.set_label(literal(wording.capitalised(caption), 40, lines=1), size=8.5)
    if not isinstance(image.norm, LogNorm):
        bar.locator = MaxNLocator(4, steps=[1, 2, 5, 10])
    bar.formatter = FuncFormatter(lambda value, _: wording.significant(value))
    bar.minorformatter = NullFormatter()
    axes.spines[:].set_visible(False)
    axes.tick_params(labelsize=8, length=2)
