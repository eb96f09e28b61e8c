"""Training every known function on the suite, and storing the results that the package holds.

python -m nonlin.suite.rebuild [--tasks field,pde] [--device cuda] [--workers 16] [--out DIR]
"""

import argparse
import math
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nonlin import stats
from nonlin.catalogue import get
from nonlin.driver.launch import open_driver
from nonlin.errors import NonlinError
from nonlin.leaderboard.parts import BASELINE_SEEDS, VERSION, Part, chosen_parts
from nonlin.leaderboard.stored import RESULTS, FunctionRuns, PartResults
from nonlin.strategies.ledger import Strategy
from nonlin.study import StoredStudy
from nonlin.suite.studies import PartStudy, data_sample, longest_first
from nonlin.tasks import TASKS


class KnownFunctions(PartStudy):
    def strategy(self) -> Strategy:
        yield from self.first_look()
        if not (study := self.ledger.study()).failed:
            yield from self.more_seeds([self.part.usual, self._best(study)], BASELINE_SEEDS)

    def _best(self, study: StoredStudy) -> str:
        def badness(name: str) -> float:
            runs = self.runs_of(name, study).runs[: stats.SEEDS]
            scores = [math.nan if run.val is None else run.val for run in runs]
            return self.metric.badness(self.metric.average(scores).mean)

        return min(study.labels, key=badness)

    def results(self, study: StoredStudy) -> PartResults:
        (usual,) = (entry for entry in self.planned.entries if entry.label == self.part.usual)
        shared = self.planned.shared[usual.label, usual.setting]
        task = TASKS[usual.trial.task](shared["data"], shared["model"])
        places = [record.environment for record in (*study.records, *study.tuning)]
        return PartResults(
            name=self.part.name,
            version=VERSION,
            metric=self.metric,
            usual=self.part.usual,
            best=self._best(study),
            trial=usual.trial,
            data_sample=data_sample(self.data),
            devices=tuple(sorted({place.device for place in places})),
            versions=places[0].versions,
            functions=tuple(
                self.runs_of(name, study)
                if name in study.labels
                else FunctionRuns(
                    name=name, formula=get(name).fingerprint, unfit=task.why_unfit(get(name))
                )
                for name in self.part.functions
            ),
        )


def main(arguments: Sequence[str]) -> int:
    """Each part is stored as soon as it is complete. The same command again goes on."""
    options = _parser().parse_args(arguments)
    parts = chosen_parts(options.tasks)
    command = shlex.join(["python", "-m", "nonlin.suite.rebuild", *arguments])

    def own(part: Part) -> dict[str, Any]:
        out = options.out / part.name
        return {"activations": part.functions, "baseline": part.usual, "out": out}

    def store(running: KnownFunctions, study: StoredStudy) -> None:
        if study.failed:
            error = study.failed[0].outcome.error_line
            print(f"{running.part.name} is not stored, since a trial failed: {error}", flush=True)
        else:
            print(f"Stored {running.results(study).store(options.store)}", flush=True)

    with open_driver(workers=options.workers, device=options.device, ray=options.ray) as driver:
        studies = longest_first(KnownFunctions(part, driver, command, own(part)) for part in parts)
        return any(study.failed for study in driver.run(studies, store))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m nonlin.suite.rebuild", description=main.__doc__)
    parser.add_argument("--tasks", nargs="+", help="the parts to run; by default, all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--ray", metavar="ADDRESS")
    parser.add_argument("--out", type=Path, default=Path("runs/suite"), help="the trials' folder")
    parser.add_argument("--store", type=Path, default=RESULTS, help="where each part's file goes")
    return parser


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except NonlinError as error:
        sys.exit(f"Error: {error}")
