"""The paper's CNN with a learned spline, as users ship it: in stock operations and in ONNX."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import onnxruntime  # type: ignore[import-untyped]
import torch
from timing import as_a_worker, best_of_each, print_table
from torch import Tensor, nn

import nonlin
from nonlin.models.cnn import paper_cnn
from nonlin.nn.execution import execution


def in_onnx(network: nn.Module, images: Tensor) -> Callable[[], object]:
    with warnings.catch_warnings(action="ignore"):  # the exporter's, about PyTorch itself
        program = torch.onnx.export(network, (images,), input_names=["x"], verbose=False)
    assert program
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    return partial(session.run, None, {"x": images.numpy()})


def in_pytorch(network: nn.Module, images: Tensor) -> Callable[[], object]:
    return partial(network, images)


def main() -> None:
    as_a_worker()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spline", nargs="?", default="narrow_spline")
    parser.add_argument("--batch", type=int, default=64)
    args = parser.parse_args()
    images, rows = torch.rand(args.batch, 3, 32, 32), []
    makers = (lambda _: nn.ReLU()), nonlin.get(args.spline).module
    networks = [paper_cnn(make, (3, 32, 32), 10).eval() for make in makers]
    with torch.no_grad(), execution("reference"):
        for name, ship in {"PyTorch": in_pytorch, "ONNX Runtime": in_onnx}.items():
            relu, spline = best_of_each([ship(one, images) for one in networks], rounds=10)
            rows.append([name, 1e3 * relu, 1e3 * spline, spline / relu, 5])
    print_table(["In", "ReLU, ms", f"{args.spline}, ms", "Times ReLU", "Target"], rows)


if __name__ == "__main__":
    main()
