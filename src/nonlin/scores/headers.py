"""What a column holds, as far as its header tells."""

import re
from typing import Literal

from nonlin.catalogue import get
from nonlin.errors import NonlinError
from nonlin.stats import known_metric

Role = Literal[
    "activation", "label", "seed", "run", "step", "status", "metric", "score",
    "data", "setting", "summary", "bookkeeping",
]  # fmt: skip

# Within a role, an earlier spelling is the surer sign.
_SPELLINGS: dict[Role, str] = {
    "activation": "activation activations activationfunction activationfn activationname "
    "activationtype act actfn actfunc actfunction actlayer actname hiddenact nonlinearity nonlin",
    "label": "function method variant label group algorithm arm experiment name runname",
    "seed": "seed randomseed randomstate rngseed manualseed seedeverything seeds",
    "run": "fold rep repeat repetition replicate trial run runid runuuid trialid",
    "step": "step globalstep epoch iteration iter",
    "status": "status state",
    "metric": "metric metricname key",
    "score": "testscore test score value result finalscore valscore val validation",
    "data": "setting dataset data task benchmark env environment",
    "setting": "model modelname architecture arch network backbone depth width layers lr "
    "learningrate batchsize optimizer optimiser weightdecay dropout epochs steps",
    "summary": "mean average avg median std stdev stddev sd sem se stderr var variance ci "
    "standarddeviation standarderror meansd meanstd min max best total count n "
    "diff difference delta gain ratio rank",
    "bookkeeping": "id index idx no nr number row level0 date time timestamp created runtime "
    "walltime duration seconds starttime endtime parameters params note notes comment comments "
    "gpu device host node worker",
}
_ROLES = {
    spelling: (role, order)
    for role, spellings in _SPELLINGS.items()
    for order, spelling in enumerate(spellings.split())
}
_TELLING_WORDS: dict[str, Role] = {
    "seed": "seed",
    **dict.fromkeys(("time", "runtime", "seconds", "duration", "date", "id"), "bookkeeping"),
}
_HYPERPARAMETER = re.compile(r"(?:params?|config|hparams)[./:_]\s*", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s_/:.()\[\]-]+")
_LONGEST_NAME = 200


def role_of(header: str) -> Role | None:
    return _lookup(header)[0]


def with_role(headers: list[str], role: Role) -> list[str]:
    """Return the headers that have this role, the surest first."""
    return sorted((h for h in headers if role_of(h) == role), key=lambda h: _lookup(h)[1])


def _lookup(header: str) -> tuple[Role | None, int]:
    """Return the role, and the place of its spelling: the lower, the surer."""
    if not header or re.fullmatch(r"(?i)unnamed:? ?[\d.]+|#", header):
        return "bookkeeping", 0
    if header.endswith(("__MIN", "__MAX", "_step")) and not header.endswith("global_step"):
        return ("step", 0) if header == "_step" else ("summary", 0)
    # Trackers put a path before the name: "params.seed", "trainer/global_step".
    name = re.split(r"[./:](?=\w)", _HYPERPARAMETER.sub("", header))[-1]
    words = re.findall(r"[^\W_]+", name.casefold())
    if found := _ROLES.get("".join(words)):
        return found
    for word, role in _TELLING_WORDS.items():
        if word in words and not any(map(str.isdecimal, words)):
            return role, len(_ROLES)
    return ("setting", len(_ROLES)) if _HYPERPARAMETER.match(header) else (None, 0)


def names_scores(header: str) -> bool:
    role = role_of(header)
    return role == "score" or (role is None and known_metric(header) is not None)


def split_of(header: str) -> Literal["test", "", "val", "train"]:
    """Tell which part of the data a column's scores come from, if its header says."""
    word = re.search(r"(?<![a-z])(test|val(?!ue)|eval|dev|train)", header.casefold())
    found = word[1] if word else ""
    return "test" if found == "test" else "train" if found == "train" else "val" if found else ""


def name_and_metric(header: str) -> tuple[str, str] | None:
    """Split a header such as "relu - val/loss" or "acc_gelu" into a name and its metric."""
    cuts = list(_SEPARATOR.finditer(header[:_LONGEST_NAME]))
    parts = [(header[: cut.start()], header[cut.end() :]) for cut in cuts]
    for name, metric in (*parts, *(part[::-1] for part in reversed(parts))):
        if name and names_scores(metric) and metric.count(" - ") == 0:
            return name.removesuffix(")") if name.count("(") < name.count(")") else name, metric
    return None


def name_and_seed(name: str) -> tuple[str, int] | None:
    """Split a run's name, such as "gelu-seed3" or "gelu_3", into an activation and a seed."""
    found = re.fullmatch(
        r"(?i)(.+?)[-_ ,/]+(?:(?:seed|s|run)[-_= ]?)?(\d{1,18})", name[:_LONGEST_NAME]
    )
    return (found[1], int(found[2])) if found else None


def seed_in(header: str) -> int | None:
    """Read a header that stands for one seed: "3", "seed_3" or "Run 3"."""
    found = re.fullmatch(r"(?i)(?:seed|s|run|trial|rep|repeat|fold)?[\W_]*(\d{1,18})", header)
    return int(found[1]) if found else None


def spec_of(name: str) -> str | None:
    """Return the activation that a name or formula stands for, if nonlin knows it."""
    try:
        return get(name).spec
    except NonlinError:
        return None
