"""Check `nonlin.swap` on pretrained models from Hugging Face (about 800 MB to download).

Each model's own activation is swapped for nonlin's equal, which must keep its outputs, and then
for another, after which PyTorch's profiler must see none of the old operators. `--quick` uses
random weights and downloads only the configurations.
"""

import argparse
import sys
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from timing import print_table
from torch import Tensor, nn

import nonlin
from nonlin.swapping import trace_activations

OTHER = "softsign"
TOLERANCE = 1e-4  # of the largest logit


@dataclass(frozen=True)
class Case:
    name: str
    loader: Any
    own: str
    operator: str


CASES = [
    Case("microsoft/resnet-50", transformers.AutoModelForImageClassification, "relu", "aten::relu"),
    Case(
        "google/vit-base-patch16-224",
        transformers.AutoModelForImageClassification,
        "gelu",
        "aten::gelu",
    ),
    Case("distilbert/distilgpt2", transformers.AutoModelForCausalLM, "gelu_tanh", "aten::tanh"),
]


def load(case: Case, quick: bool) -> tuple[nn.Module, dict[str, Tensor]]:
    if quick:
        model = case.loader.from_config(transformers.AutoConfig.from_pretrained(case.name))
    else:
        model = case.loader.from_pretrained(case.name)
    if model.main_input_name == "pixel_values":
        return model.eval(), {"pixel_values": torch.randn(1, 3, 224, 224)}
    return model.eval(), {"input_ids": torch.randint(model.config.vocab_size, (1, 32))}


def run(model: nn.Module, inputs: dict[str, Tensor], operator: str) -> tuple[Tensor, int]:
    """The logits, and how often the operator ran."""
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        logits = model(**inputs).logits
    return logits, sum(event.name.rstrip("_") == operator for event in profile.function_events)


def check(case: Case, quick: bool) -> list[object]:
    model, inputs = load(case, quick)
    before, calls_before = run(model, inputs, case.operator)
    equal = nonlin.swap(model, case.own, example=inputs)
    after, _ = run(model, inputs, case.operator)
    drift = float((after - before).abs().max() / before.abs().max())

    # A fresh copy and no example, so that reading the model has to find everything.
    model, _ = load(case, quick)
    other = nonlin.swap(model, OTHER)
    _, calls_after = run(model, inputs, case.operator)
    left = len(equal.missed) + len(other.missed) + len(trace_activations(model, inputs))
    passed = drift < TOLERANCE and calls_before > 0 and calls_after == left == 0
    calls = f"{case.operator}: {calls_before} to {calls_after}"
    return [case.name, case.own, len(equal.changed), f"{drift:.1e}", calls, left, passed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    torch.manual_seed(0)
    rows = [check(case, quick) for case in (CASES[:1] if quick else CASES)]
    header = ["model", "own", "changed", "drift of logits", f"calls, swapped to {OTHER}", "left"]
    print_table([*header, "passed"], rows)
    sys.exit(not all(row[-1] for row in rows))


if __name__ == "__main__":
    main()
