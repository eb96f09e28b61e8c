"""The named recipes, fitted to the amount of data."""

import math

from nonlin.errors import NonlinError, suggest
from nonlin.study import Recipe

_ANNEALED = Recipe(
    epochs=30, batch_size=128, optimizer="adamw", schedule="cosine", warmup=0.1, normalize=True
)
_BY_STEPS = Recipe(steps=3000, schedule="cosine", warmup=0.05)
RECIPES = {
    "paper": Recipe(),
    "small-cnn": Recipe(),
    "general": _ANNEALED.with_values(epochs=20, weight_decay=0.01),
    "convnet": _ANNEALED.with_values(optimizer="sgd", lr=0.1),
    "transformer": _ANNEALED.with_values(weight_decay=0.05, label_smoothing=0.1),
    "fine-tune": _ANNEALED.with_values(epochs=5, batch_size=32, lr=1e-4, weight_decay=0.01),
    "table": _BY_STEPS.with_values(
        batch_size=256, optimizer="adamw", lr=3e-3, weight_decay=0.01, normalize=True
    ),
    "text": _BY_STEPS.with_values(
        steps=2000,
        batch_size=12,
        optimizer="adamw",
        weight_decay=0.1,
        beta2=0.99,
        clip=1.0,
        decay_to=0.1,
    ),
    "field": _BY_STEPS.with_values(steps=1500, batch_size=2048, lr=3e-3, frequency=30.0),
    "pde": _BY_STEPS.with_values(batch_size=512, lr=1e-2, frequency=6.0),
}
PUBLISHED = ("paper",)
"""Recipes that repeat someone's work, and so are neither fitted to the data nor tuned."""

_SMALL_DATA = 10_000
_SMALL_DATA_BATCH = 32
_ENOUGH_STEPS = 400
_MOST_EPOCHS = 30
_MOST_PASSES_OVER_A_TABLE = 60


def recipe_name(typed: object) -> str:
    name = str(typed).strip().lower()
    if name not in RECIPES:
        raise NonlinError(
            f"There is no recipe {name!r}.{suggest(name, RECIPES)} "
            f"The recipes are {', '.join(RECIPES)}."
        )
    return name


def named_recipe(name: str, examples: int) -> Recipe:
    name = recipe_name(name)
    recipe = RECIPES[name]
    if name == "small-cnn":
        # Five epochs of a small data set are too few steps to learn it.
        epochs = math.ceil(_ENOUGH_STEPS / recipe.steps_per_pass(examples))
        return recipe.with_values(epochs=min(max(epochs, recipe.epochs), _MOST_EPOCHS))
    if name in (*PUBLISHED, "text", "field", "pde") or examples >= _SMALL_DATA:
        return recipe
    recipe = recipe.with_values(batch_size=_SMALL_DATA_BATCH)
    if name == "table":  # More passes would only learn a small table by heart.
        steps = _MOST_PASSES_OVER_A_TABLE * recipe.steps_per_pass(examples)
        return recipe.with_values(
            steps=min(max(steps, _ENOUGH_STEPS), recipe.total_steps(examples))
        )
    return recipe
