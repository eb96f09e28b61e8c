"""A study's results, with what a user can do with them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from nonlin import report
from nonlin.driver.trained_code import trained_code
from nonlin.errors import NonlinError, suggest
from nonlin.study import Folder, Record, StoredStudy
from nonlin.study.labels import label_of

if TYPE_CHECKING:
    from nonlin.report.table import Table
    from nonlin.stats import Verdict
    from nonlin.study.comparison import Comparison

ExtraTables: TypeAlias = Callable[["Comparison"], list["Table"]]


@dataclass(frozen=True, repr=False, kw_only=True)
class Results(report.ReportedStudy):
    reused: int = 0
    """How many trials the call that gave these results found stored already."""

    @classmethod
    def of(cls, study: StoredStudy, extra_tables: ExtraTables, reused: int = 0) -> Self:
        return cls(**vars(study), extra_tables=extra_tables, reused=reused)

    @property
    def verdicts(self) -> dict[Any, "Verdict"]:
        """Against the first baseline: by label or, with several settings, by (setting, label)."""
        return report.verdicts(self)

    def verdicts_against(self, baseline: str) -> dict[Any, "Verdict"]:
        return report.verdicts(self, baseline)

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with one row a trial."""
        return report.to_dataframe(self)

    def code(
        self,
        label: str,
        seed: int | None = None,
        *,
        layer: int | None = None,
        setting: str | None = None,
    ) -> str:
        """Return the source of a stand-alone `torch.nn.Module`, with the values that it learned.

        They are those of `seed`, by default the study's first. Each layer learns its own, so the
        class takes a layer's name or position. With `layer`, a position counted from 0, it holds
        that layer's values alone.
        """
        return trained_code(self._trained(label, seed, setting), layer)

    def load_model(
        self,
        label: str,
        seed: int | None = None,
        *,
        setting: str | None = None,
        model: Any = None,
        activation: Any = None,
    ) -> Any:
        """Return the `torch.nn.Module` that a trial trained, in a study with `keep_models`.

        The folder holds no code, so give your own `model` or `activation` again.
        """
        from nonlin.training.kept import load_model

        trial = self._trained(label, seed, setting).trial
        path = Folder(self.folder).weights_path(trial)
        if trial.recipe is None:
            raise NonlinError("An experiment keeps its own models, if it saves them itself.")
        if not path.exists():
            raise NonlinError(
                "This trial's model was not kept. Run the study again with --keep-models "
                "(keep_models=True in Python)."
            )
        return load_model(trial, path, model=model, activation=activation)

    def _trained(self, label: str, seed: int | None, setting: str | None) -> Record:
        settings = self.settings()
        if setting is None and len(settings) == 1:
            (setting,) = settings
        if setting not in settings:
            raise NonlinError(
                f"Choose a setting among those with results: {', '.join(map(repr, settings))}."
                f"{suggest(setting or '', settings)}"
            )
        records = settings[setting]
        label = label_of(label, {r.label: r.trial.spec for r in records}, "activation")
        by_seed = {record.trial.seed: record for record in records if record.label == label}
        seed = min(by_seed) if seed is None else seed
        if seed not in by_seed:
            raise NonlinError(f"{label} has results for the seeds {sorted(by_seed)}, not {seed!r}.")
        if (status := by_seed[seed].outcome.status) != "ok":
            raise NonlinError(f"{label} {status} with seed {seed}, so it has no model.")
        return by_seed[seed]

    def _repr_html_(self) -> str:
        return report.notebook_html(self)

    def __repr__(self) -> str:
        total = len(self.records) + len(self.pending)
        return f"<Results: {len(self.records)} of {total} trials in {self.folder}>"
