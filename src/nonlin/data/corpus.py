"""The form in which text reaches training."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nonlin.data.dataset import Array

VALIDATED_CHARACTERS = 16_384
"""How much of the validation text a trial scores: a sample, since it does so ten times."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """A text as one token for each character, cut into three stretches. `load_data` makes one."""

    name: str
    alphabet: str = field(repr=False)
    """The characters that occur, sorted. A token is an index into them."""
    tokens: Array = field(repr=False)
    """The whole text."""
    spans: dict[str, slice] = field(repr=False)
    """Where in `tokens` the training, validation and test text lie."""
    fingerprint: str = field(repr=False)
    """A hash of the text and the way it is split."""
    notes: tuple[str, ...] = field(repr=False)
    """What loading changed or left out."""
    test_hidden: bool = field(default=False, repr=False)
    """Whether `test` is the validation text."""
    task: str = "text"

    @property
    def train(self) -> Array:
        return self.tokens[self.spans["train"]]

    @property
    def validation(self) -> Array:
        return self.tokens[self.spans["validation"]]

    @property
    def test(self) -> Array:
        return self.tokens[self.spans["test"]]

    def in_memory(self) -> "Corpus":
        """Return the same text in a form that pickles whole, for a machine without the cache."""
        return replace(self, tokens=np.asarray(self.tokens))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the tokens as their path in the cache, so that all workers share one copy."""
        file = getattr(self.tokens, "filename", None)
        in_cache = file is not None and Path(file).exists()
        return vars(self) | {"tokens": file if in_cache else np.asarray(self.tokens)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not isinstance(self.tokens, np.ndarray):
            vars(self)["tokens"] = np.load(state["tokens"], mmap_mode="r")
