"""The values that learnable activations ended with, over all seeds."""

from collections import defaultdict

import numpy as np

from nonlin.report.analysis import Analysis
from nonlin.report.table import ACTIVATION, Column, Table
from nonlin.report.wording import NOTHING, significant

_MOST_ROWS = 400


def table(analysis: Analysis) -> Table:
    rows = []
    for contender in analysis.ranked:
        function = contender.function
        starts = {p.name: p.initial for p in function.formula.learned} if function else {}
        by_seed = defaultdict(list)
        for run in contender.runs.values():
            for layer, parameters in run.outcome.learned.items():
                for name, channels in parameters.items():
                    by_seed[layer, name].append(channels)
        for index, ((layer, name), runs) in enumerate(by_seed.items()):
            means = [float(np.mean(channels)) for channels in runs]
            doubt = f" ± {significant(float(np.std(means, ddof=1)), 2)}" if means[1:] else ""
            every = np.concatenate(runs)
            rows.append([
                "" if index else contender.label,
                layer,
                name,
                significant(starts[name]) if name in starts else NOTHING,
                significant(float(np.mean(means))) + doubt,
                f"{significant(every.min())} to {significant(every.max())}",
                str(len(runs)),
            ])  # fmt: skip
    columns = [ACTIVATION, Column("Layer", "text"), Column("Parameter", "text")]
    columns += map(Column, ("Start", "Learned", "Range", "Seeds"))
    note = (
        "The mean over seeds ± the standard deviation. Where each channel has its own value, "
        "a seed gives their mean, and the range is over all of them."
    )
    if len(rows) > _MOST_ROWS:
        note += f" These are the first {_MOST_ROWS} of {len(rows):,}; the CSV export has all."
    title = f"Learned values for {analysis.setting}"
    return Table("learned", title, note, columns, rows[:_MOST_ROWS])
