"""Names as papers print them, for pages, figures and exported tables."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import accumulate

from nonlin import catalogue
from nonlin.study import Entry, StoredStudy
from nonlin.study.labels import label_of
from nonlin.study.trial import AnyEntry

# Any other word of a known name is printed as it is.
_SPELLINGS = """
    CELU CNN ELU ELiSH GCU GEGLU GELU GLU GPT GoLU ISRLU ISRU LeCun LiSHT MLP MNIST MPELU
    PAU PDELU PReLU ReGLU ReLU ReLU6 RReLU SELU SiLU SmeLU SVHN SwiGLU VGG ViT xIELU
"""
_WORDS = {word.lower(): word for word in _SPELLINGS.split()}
_ACTIVATIONS = {
    "e_swish": "E-Swish",
    "gelu_10": "GELU-10",
    "gelu_tanh": "GELU (tanh)",
    "log1mexp": "log1mexp",
    "log_sigmoid": "Log-sigmoid",
    "quick_gelu": "QuickGELU",
    "relu2": "ReLU²",
    "soft_root_sign": "Soft-Root-Sign",
    "star_relu": "StarReLU",
    "tanh_exp": "TanhExp",
}
_MODELS_AND_DATA = {
    "burgers": "Burgers",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "digits": "Digits",
    "fashion-mnist": "Fashion-MNIST",
    "helmholtz": "Helmholtz",
    "housing": "California Housing",
    "shakespeare": "Tiny Shakespeare",
}
_GREEK = {"alpha": "α", "beta": "β", "gamma": "γ", "lambda": "λ", "omega": "ω", "sigma": "σ"}


def as_printed(study: StoredStudy) -> StoredStudy:
    """Return the study under printed names. Where two would be one, both stay as they were."""
    entries = (*study.records, *study.pending)
    labels = _distinct({label: activation_name(label) for label in study.labels})
    settings = _distinct({entry.setting: _setting_name(entry) for entry in entries})

    def renamed(entry: AnyEntry) -> AnyEntry:
        trial = entry.trial
        names = {"model": model_or_data_name(trial.model), "data": model_or_data_name(trial.data)}
        update = {
            "label": labels.get(entry.label, entry.label),
            "setting": settings.get(entry.setting, entry.setting),
            "family": activation_name(entry.family),
            "trial": trial.model_copy(update=names),
        }
        return entry.model_copy(update=update)

    specs = {entry.label: entry.trial.spec for entry in entries}
    return replace(
        study,
        records=tuple(map(renamed, study.records)),
        tuning=tuple(map(renamed, study.tuning)),
        pending=tuple(map(renamed, study.pending)),
        labels=tuple(labels.values()),
        baselines=tuple(labels[label_of(name, specs, "baseline")] for name in study.baselines),
    )


@cache
def activation_name(label: str) -> str:
    """Turn "leaky_relu(alpha=0.2)" into "Leaky ReLU (α = 0.2)". Formulas and labels are kept."""
    if " then " in label:
        return " then ".join(map(activation_name, label.split(" then ")))
    call = re.fullmatch(r"([a-z0-9_]+)(?:\((.*)\))?", label)
    if not call:
        return label
    name, inside = call.groups()
    if name == "gated" and inside and activation_name(inside) != inside:
        return f"Gated {activation_name(inside)}"
    if name not in _WORDS and name not in catalogue.names():
        return label
    first, *rest = name.split("_")
    words = [_WORDS.get(first, first.capitalize()), *(_WORDS.get(word, word) for word in rest)]
    title = _ACTIVATIONS.get(name, " ".join(words))
    if inside is None:
        return title
    depths = accumulate((letter == "(") - (letter == ")") for letter in inside)
    if not re.match(r"\w+ ?=(?!=)", inside) or min(depths) < 0:
        return label
    values = re.sub(r"(\w+) ?= ?", lambda given: f"{_GREEK.get(given[1], given[1])} = ", inside)
    return f"{title} ({values})"


@cache
def model_or_data_name(name: str) -> str:
    """Print the built-in name with which this begins. The names of files are kept."""

    def printed(match: re.Match[str]) -> str:
        words = "-".join(_WORDS.get(word, word) for word in match[0].split("-"))
        return _MODELS_AND_DATA.get(match[0], re.sub(r"^resnet(?=\d)", "ResNet-", words))

    return re.sub(r"^[a-z0-9-]+(?=$|[ ,(])", printed, name)


def _setting_name(entry: Entry) -> str:
    data = entry.trial.data
    name = model_or_data_name(entry.setting)
    return name.replace(f" on {data}", f" on {model_or_data_name(data)}", 1) if data else name


def _distinct(names: dict[str, str]) -> dict[str, str]:
    uses = Counter(names.values())
    return {typed: name if uses[name] == 1 else typed for typed, name in names.items()}
