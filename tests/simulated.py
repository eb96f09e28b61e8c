"""Studies with chosen accuracies, stored through the real results folder without any training."""

import math

import numpy as np

import nonlin
from nonlin.study import DataSummary, Entry, Environment, Folder, Plan, Record, Trial
from nonlin.study.outcome import EpochRecord, LayerDiagnostics, Outcome
from nonlin.study.recipe import PAPER
from nonlin.study.settings import with_setting_names

DIVERGED, COLLAPSED, FAILED, PENDING = "diverged", "collapsed", "failed", "pending"
CLASSES = ("airplane", "car", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
LAYERS = ("conv1", "conv2", "dense")
TRACEBACK = 'Traceback (most recent call last):\n  File "<model>", line 3\nValueError: bad shape\n'


class Study:
    """`Study(path).add("relu", [0.67, DIVERGED]).load()`: a list holds one result a seed."""

    def __init__(self, path, classes=CLASSES, examples=1000, data="cifar10"):
        self.folder = Folder(path)
        self.labels = np.arange(examples) % len(classes)
        self.data = DataSummary(
            name=data, classes=classes, train_size=45_000, test_labels=self.labels.tolist()
        )
        self.rng = np.random.default_rng(0)
        self.difficulty = self.rng.normal(self.labels * 7 % 10 / 8)
        self.planned = []

    def add(self, label, scores, *, spec=None, seconds=40.0, learned=None, where=None, **changes):
        """`changes` are fields of the trial, and `where` is its environment."""
        tuned = changes.pop("tuned", False)
        activation = label if changes.get("custom") else nonlin.get(spec or label).spec
        fields = {"model": "paper-cnn", "recipe": PAPER, "data": self.data.name} | changes
        for seed, score in enumerate(scores):
            trial = Trial(
                activation=activation,
                model_identity=fields["model"],
                data_fingerprint="f00d",
                seed=seed,
                **fields,
            )
            entry = Entry(label=label, trial=trial, tuned=tuned)
            outcome = score != PENDING and self._outcome(score, trial, seconds, learned or {})
            environment = where or Environment(device="cpu", versions={"torch": "2.13.0"})
            self.planned.append((entry, outcome, environment))
        return self

    def store(self, command="nonlin compare", **plan):
        entries = with_setting_names([entry for entry, _, _ in self.planned])
        self.folder.store_data("f00d", self.data)
        self.folder.store_plan(Plan(command=command, entries=tuple(entries), **plan))
        for entry, (_, outcome, where) in zip(entries, self.planned, strict=True):
            if outcome:
                self.folder.store_record(Record(**dict(entry), outcome=outcome, environment=where))

    def load(self, **plan):
        self.store(**plan)
        return nonlin.load(self.folder.path)

    def _outcome(self, score, trial, seconds, learned):
        if score == FAILED:
            return Outcome(status="failed", error=TRACEBACK)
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
        tested = {
            "test_accuracy": accuracy,
            "test_loss": 2.55 * (1 - accuracy),
            "latency_ms": seconds / 9 * self.rng.normal(1, 0.02),
            "predictions": predictions,
        }
        return Outcome(
            status="ok",
            val_accuracy=epochs[-1].val_accuracy,
            val_loss=epochs[-1].val_loss,
            train_seconds=seconds,
            parameters=1_626_442,
            epochs=epochs,
            initial_layers=start,
            learned=learned,
            **({} if trial.tuning else tested),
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
                train_loss=2.55 * (1 - accuracy * share**2),
                train_accuracy=accuracy * share**2,
                val_loss=2.55 * (1 - accuracy * share),
                val_accuracy=accuracy * share,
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
