"""Predicting the next character of a text, scored by the loss in nats a character."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from nonlin.data.corpus import VALIDATED_CHARACTERS, Corpus
from nonlin.errors import NonlinError
from nonlin.models import ModelSpec
from nonlin.models.spec import Shape
from nonlin.stats import Metric, metric_named
from nonlin.streams import Stream, generator
from nonlin.study import Recipe
from nonlin.tasks.examples import to_device
from nonlin.tasks.predictor import Ports, Predictor
from nonlin.tasks.task import Batch, Evaluation, HeldOut, Task

_CONTEXT = 64
_MARGIN = 0.01
_CHARACTERS_PER_BATCH = 1024
_PROBED_CHARACTERS = 512
_LARGEST_EXPONENT = 700


class LanguageModel(Predictor):
    """Takes N×T indices into `alphabet`, and scores every character as the next after each."""

    @property
    def alphabet(self) -> str:
        return "".join(self.ports.outputs)

    def random_inputs(self, count: int) -> Tensor:
        return torch.randint(len(self.ports.outputs), (count, *self.ports.input_shape))

    def answer(self) -> str:
        return f"a score for each of the {len(self.alphabet)} characters at each position"

    def answers_shape(self, inputs: Tensor) -> Shape:
        return tuple(inputs.shape)

    def check(self, name: str) -> None:
        super().check(name)
        tokens = self.random_inputs(2)
        scores = self(tokens)
        for place in {1, tokens.shape[1] // 2, tokens.shape[1] - 1}:
            altered = torch.cat(
                [tokens[:, :place], (tokens[:, place:] + 1) % len(self.alphabet)], 1
            )
            before, after = scores[:, :place], self(altered)[:, :place]
            if not torch.allclose(before, after, rtol=1e-5, atol=1e-6, equal_nan=True):
                raise NonlinError(
                    f"{name} sees the characters that it is to predict: its scores at a position "
                    "change with later ones. Mask its attention, as with is_causal=True."
                )


class Text(Task[Corpus, LanguageModel]):
    name = "text"
    usual_data = "shakespeare"
    predictor = LanguageModel

    @classmethod
    def usual_model(cls, data: Corpus) -> str:
        return "gpt"

    @classmethod
    def offered(cls, model: ModelSpec, ports: Ports, recipe: Recipe) -> dict[str, Any]:
        return {"context": ports.input_shape[0]}

    @property
    def context(self) -> int:
        context = {**self.model.defaults, **self.model.arguments}.get("context")
        if not isinstance(context, int | None) or (context is not None and context < 1):
            raise NonlinError(f"The context is a number of characters, not {context!r}.")
        return context or _CONTEXT

    @property
    def ports(self) -> Ports:
        return Ports((self.context,), tuple(self.data.alphabet), "int64")

    @property
    def examples(self) -> int:
        return len(self.data.train) // self.context

    def metrics(self) -> tuple[Metric, ...]:
        loss = replace(
            metric_named("loss"),
            unit="nats a character",
            scale="linear",
            margin=_MARGIN,
            diverged=math.log(len(self.data.alphabet)),
        )
        return loss, metric_named("perplexity")

    def usual_recipe(self) -> str:
        return "text"

    def check(self, recipe: Recipe) -> None:
        shortest = min(map(len, (self.data.train, self.data.validation, self.data.test)))
        if shortest <= self.context:
            raise NonlinError(
                f"{self.data.name} is too short for a context of {self.context} characters: its "
                f"smallest split has {shortest}. Give more text, or a model with a shorter context."
            )
        super().check(recipe)

    def batches(self, recipe: Recipe, seed: int, epoch: int, count: int) -> Iterator[Batch]:
        draws, text = generator(seed, Stream.ORDER, epoch), self.data.train
        for _ in range(count):
            yield self._windows(
                text, draws.integers(len(text) - self.context, size=recipe.batch_size)
            )

    def probe(self) -> Batch:
        return self._windows(self.data.train, self._starts(self.data.train, _PROBED_CHARACTERS))

    def loss(self, model: LanguageModel, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
        return {"loss": _cross_entropy(model, batch)}

    def evaluate(self, model: LanguageModel, split: HeldOut) -> Evaluation:
        text = self.data.validation if split == "val" else self.data.test
        starts = self._starts(text, VALIDATED_CHARACTERS if split == "val" else len(text))
        size = max(1, _CHARACTERS_PER_BATCH // self.context)
        parts = np.split(starts, range(size, len(starts), size))
        sums = [_cross_entropy(model, self._windows(text, some)) * len(some) for some in parts]
        loss = torch.stack(sums).cpu().double().sum().item() / len(starts)
        return Evaluation({"loss": loss, "perplexity": math.exp(min(loss, _LARGEST_EXPONENT))})

    def _starts(self, text: NDArray[Any], characters: int) -> NDArray[np.int64]:
        """The starts of evenly spaced, separate windows that hold about so many characters."""
        windows = (len(text) - 1) // self.context
        wanted = min(windows, max(1, characters // self.context))
        return np.arange(wanted) * windows // wanted * self.context

    def _windows(self, text: NDArray[Any], starts: NDArray[np.int64]) -> Batch:
        tokens = np.asarray(text)[starts[:, None] + np.arange(self.context + 1)]
        windows = to_device(tokens.astype(np.int64), self.device)
        return windows[:, :-1].contiguous(), windows[:, 1:].contiguous()


def _cross_entropy(model: LanguageModel, batch: Batch) -> Tensor:
    return F.cross_entropy(model(batch[0]).flatten(0, 1), batch[1].flatten())
