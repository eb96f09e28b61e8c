"""Studies with chosen scores, stored through the real results folder without any training."""

import io
import math
from dataclasses import replace

import numpy as np
from PIL import Image

from nonlin import get
from nonlin.stats import metric_named
from nonlin.study import (
    DataSummary,
    Entry,
    Environment,
    EpochRecord,
    Folder,
    Outcome,
    Picture,
    Plan,
    Recipe,
    Record,
    Trial,
    read_study,
)
from nonlin.study.outcome import LayerDiagnostics
from nonlin.study.settings import with_setting_names

DIVERGED, COLLAPSED, FAILED, PENDING = "diverged", "collapsed", "failed", "pending"
CLASSES = ("airplane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
LAYERS = ("conv1", "conv2", "dense")
TRACEBACK = 'Traceback (most recent call last):\n  File "<model>", line 3\nValueError: bad shape\n'
CPU = Environment(device="cpu", versions={"torch": "2.13.0"}, threads=1)


class ScoreStudy:
    """`ScoreStudy(path, "loss").add("relu", [1.9, DIVERGED]).load()`: a list has a result a seed.

    Its trials are those of a user's experiment that returns a validation and a test score.
    """

    def __init__(self, path, metric, fingerprint="f00d", **data):
        self.folder = Folder(path)
        self.metric = metric_named(metric) if isinstance(metric, str) else metric
        self.data = DataSummary(
            **{"name": "", "task": "experiment", "metrics": [self.metric]} | data
        )
        self.fingerprint = fingerprint
        self.usual = {"model": "train", "recipe": None}
        self.rng = np.random.default_rng(0)
        self.planned = []

    def add(self, label, scores, *, spec=None, seconds=40.0, where=CPU, seeds=None, **changes):
        """`changes` are fields of the entry, the trial or the outcome. `where` is its machine."""
        of_entry, of_outcome = (
            {name: changes.pop(name) for name in names if name in changes}
            for names in (("tuned", "family", "swept"), ("learned", "picture", "epochs"))
        )
        activation = label if changes.get("custom") else get(spec or label).spec
        fields = self.usual | {"task": self.data.task, "data": self.data.name} | changes
        for seed, score in zip(seeds or range(len(scores)), scores, strict=True):
            trial = Trial(
                activation=activation,
                formula=activation,
                model_identity=f"{fields['model']}/1",
                data_fingerprint=self.fingerprint,
                seed=seed,
                **fields,
            )
            outcome = None
            if score == FAILED:
                outcome = Outcome(status="failed", error=TRACEBACK)
            elif score != PENDING:
                outcome = self._outcome(score, trial, seconds).model_copy(update=of_outcome)
            self.planned.append((Entry(label=label, trial=trial, **of_entry), outcome, where))
        return self

    def tune(self, label, searched, chosen, scores, names=("lr",)):
        """Add a search, with the validation score at each point, and the trials of its choice."""
        for point, score in searched.items():
            self.add(label, [score], tuned=names, tuning=True, **self._with(names, point))
        return self.add(label, scores, tuned=names, **self._with(names, chosen))

    def store(self, command="nonlin compare", **plan):
        entries = with_setting_names([entry for entry, _, _ in self.planned])
        self.folder.store_data(self.fingerprint, self.data)
        self.folder.store_plan(Plan(command=command, entries=tuple(entries), **plan))
        for entry, (_, outcome, where) in zip(entries, self.planned, strict=True):
            if outcome:
                self.folder.store_record(Record(**dict(entry), outcome=outcome, environment=where))

    def load(self, **plan):
        self.store(**plan)
        return read_study(self.folder.path)

    def _with(self, names, point):
        values = dict(zip(names, np.atleast_1d(point).tolist(), strict=True))
        recipe = self.usual["recipe"]
        return {"recipe": recipe.with_values(**values)} if recipe else {"arguments": values}

    def _outcome(self, score, trial, seconds):
        if score == DIVERGED:
            return Outcome(status="diverged", error="The loss became NaN.")
        splits = ("val",) if trial.tuning else ("val", "test")
        scores = {f"{split}_{self.metric.name}": score for split in splits}
        seconds = seconds and seconds * self.rng.normal(1, 0.01)
        return Outcome(status="ok", scores=scores, train_seconds=seconds)


class Study(ScoreStudy):
    """A study of classes, with curves, diagnostics and predictions. Its scores are accuracies."""

    def __init__(self, path, classes=CLASSES, examples=1000, data="cifar10", **more):
        self.labels = np.arange(examples) % len(classes)
        accuracy = replace(metric_named("accuracy"), diverged=1 / len(classes))
        super().__init__(
            path,
            accuracy,
            name=data,
            task="classification",
            metrics=(accuracy, metric_named("loss")),
            classes=classes,
            train_size=45_000,
            test_labels=self.labels.tolist(),
            **more,
        )
        self.usual = {"model": "paper-cnn", "recipe": Recipe()}
        self.difficulty = self.rng.normal(self.labels * 7 % 10 / 8)

    def _outcome(self, score, trial, seconds):
        start = self._layers(0, stalled=False)
        if score == DIVERGED:
            first = self._epochs(0.5, trial.recipe.epochs, seconds, stalled=False)[:1]
            error = "The loss became NaN in epoch 2."
            return Outcome(status="diverged", error=error, epochs=first, initial_layers=start)
        stalled = score == COLLAPSED
        predictions = np.zeros_like(self.labels) if stalled else self._predictions(score)
        accuracy = float(np.mean(predictions == self.labels))
        seconds *= self.rng.normal(1, 0.01)
        epochs = self._epochs(accuracy, trial.recipe.epochs, seconds, stalled)
        scores = {name: epochs[-1].scores[name] for name in ("val_accuracy", "val_loss")}
        tested = {
            "scores": scores | {"test_accuracy": accuracy, "test_loss": 2.55 * (1 - accuracy)},
            "latency_ms": seconds / 9 * self.rng.normal(1, 0.02),
            "predictions": predictions,
        }
        return Outcome(
            status="ok",
            train_seconds=seconds,
            parameters=1_626_442,
            epochs=epochs,
            initial_layers=start,
            **({"scores": scores} if trial.tuning else tested),
        )

    def _predictions(self, accuracy):
        """Miss the examples that are hardest, give or take, as real runs do."""
        order = np.argsort(self.rng.normal(self.difficulty, 0.6))
        missed = order[round(accuracy * order.size) :]
        predictions = self.labels.copy()
        predictions[missed] = (predictions[missed] + 1) % len(self.data.classes)
        return predictions

    def _epochs(self, accuracy, count, seconds, stalled):
        shares = 1 - 0.18 * (not stalled) * np.linspace(1, 0, count + 1)[1:] ** 2
        return tuple(
            EpochRecord(
                epoch=epoch,
                scores={
                    "train_loss": 2.55 * (1 - accuracy * share**2),
                    "train_accuracy": accuracy * share**2,
                    "val_loss": 2.55 * (1 - accuracy * share),
                    "val_accuracy": accuracy * share,
                },
                seconds=seconds / count,
                layers=self._layers(epoch, stalled),
            )
            for epoch, share in enumerate(shares, start=1)
        )

    def _layers(self, epoch, stalled):
        return tuple(
            LayerDiagnostics(
                name=name,
                dead=1.0 if stalled and name == "dense" else 0.02 * epoch * depth / (1 + epoch),
                saturated=1.0 if stalled and name == "dense" else self.rng.uniform(0.3, 0.4),
                mean=-0.1 * epoch,
                spread=(30 if stalled and name == "dense" else 0.2) * math.sqrt(1 + epoch * depth),
                gradient=(1e-9 if stalled else 1e-3) * 3**depth,
            )
            for depth, name in enumerate(LAYERS)
        )


def around(accuracy, seeds=5, noise=0.006, seed=0):
    """Return scores that share each seed's luck with other calls, and have some of their own."""
    luck = np.random.default_rng(0).normal(0, 0.006, seeds)
    return list(accuracy + luck + np.random.default_rng([1, seed]).normal(0, noise, seeds))


def picture(values, caption):
    """Store a map of one quantity in grey, or an array of bytes as a photo."""
    limits = None if values.dtype == np.uint8 else (float(values.min()), float(values.max()))
    if limits:
        values = np.rint(255 * (values - limits[0]) / np.ptp(values)).astype(np.uint8)
    png = io.BytesIO()
    Image.fromarray(values).save(png, "PNG")
    return Picture(png=png.getvalue(), caption=caption, limits=limits)


def equation_study(path):
    """Errors that are judged as ratios, with pictures, curves by step and two tuned settings."""
    x = np.linspace(-1, 1, 64)
    solution = np.outer(np.sin(4 * np.pi * x), np.sin(np.pi * x))
    exact = picture(solution, "Exact solution")
    study = ScoreStudy(path, "relative_error", name="helmholtz", task="pde", picture=exact)
    study.usual = {"model": "mlp", "recipe": Recipe(steps=1000)}
    names = ("lr", "frequency")
    for seed, (label, error) in enumerate({"tanh": 0.02, "sine": 0.001, "gelu": 0.9}.items()):
        searched = {(1e-4, 3): 9 * error, (1e-3, 3): error, (1e-2, 3): DIVERGED}
        searched |= {(1e-3, 1): 4 * error, (1e-3, 10): 2 * error}
        for point, score in searched.items():
            study.add(label, [score], tuned=names, tuning=True, **study._with(names, point))
        curve = tuple(
            EpochRecord(
                epoch=n,
                step=100 * n,
                seconds=1,
                scores={"val_relative_error": error ** (n / 10), "train_loss": 900 * error**n},
            )
            for n in range(1, 11)
        )
        study.add(
            label,
            [error * math.exp(30 * (luck - 1)) for luck in around(1, seed=seed)],
            tuned=names,
            epochs=curve,
            picture=picture(error * np.abs(solution), "Absolute error"),
            **study._with(names, (1e-3, 3)),
        )
    return study.load(baselines=["tanh"], looks=(5, 10, 20, 40))
