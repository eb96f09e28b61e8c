"""Naming the class of an image or of a row of features, scored by accuracy."""

from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor

from nonlin.stats import Metric, metric_named
from nonlin.study import DataSummary, Recipe
from nonlin.tasks.predictor import Ports, ScalingPredictor
from nonlin.tasks.supervised import Supervised
from nonlin.tasks.task import Batch, Evaluation, HeldOut

_MOST_CLASSES_WITHOUT_TOP5 = 10


class Classifier(ScalingPredictor):
    """Gives a score for each class, before softmax."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.ports.outputs

    def answer(self) -> str:
        return f"a score for each of the {len(self.classes)} classes"


class Classification(Supervised[Classifier]):
    name = "classification"
    usual_data = "cifar10"
    predictor = Classifier
    own_settings = (*Supervised.own_settings, "label_smoothing")

    @property
    def ports(self) -> Ports:
        return self.ports_for(tuple(self.data.classes))

    def metrics(self) -> tuple[Metric, ...]:
        accuracy = replace(metric_named("accuracy"), diverged=1 / len(self.data.classes))
        return accuracy, *[metric_named("top5")] * self._has_top5, metric_named("loss")

    def usual_recipe(self) -> str:
        is_table = self.data.encodings is not None
        return "table" if is_table and self.model.recipe == "general" else self.model.recipe

    def loss(self, model: Classifier, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
        scores, labels = model(batch[0]), batch[1]
        return {
            "loss": F.cross_entropy(scores, labels, label_smoothing=recipe.label_smoothing),
            "accuracy": (scores.argmax(1) == labels).sum() / len(labels),
        }

    def evaluate(self, model: Classifier, split: HeldOut) -> Evaluation:
        scores, labels = self.answers(model, split)
        leaders = scores.topk(5).indices if self._has_top5 else scores.argmax(1, keepdim=True)
        hits = leaders == labels[:, None]
        found = {
            "accuracy": int(hits[:, 0].sum()) / len(labels),
            "loss": F.cross_entropy(scores, labels, reduction="none").double().mean().item(),
        }
        if self._has_top5:
            found["top5"] = int(hits.sum()) / len(labels)
        return Evaluation(found, predictions=leaders[:, 0].numpy())

    def summary(self) -> DataSummary:
        labels = tuple(self.data.test.targets.tolist())
        return (
            super()
            .summary()
            .model_copy(update={"classes": self.ports.outputs, "test_labels": labels})
        )

    @property
    def _has_top5(self) -> bool:
        return len(self.data.classes) > _MOST_CLASSES_WITHOUT_TOP5
