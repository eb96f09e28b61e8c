"""PyTorch's Transformer classes, with their fast paths."""

import pytest
import torch
import torch.nn.functional as F
from swapping.models import clones, fates
from torch import nn
from torch.testing import assert_close

from nonlin import swap
from nonlin.swapping import trace_activations

SIZES = {"d_model": 8, "nhead": 2, "dim_feedforward": 12, "dropout": 0.0, "batch_first": True}
TOKENS = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
PADDING = torch.arange(5) >= torch.tensor([[5], [3]])
CLASSES = {
    "encoder layer": (
        lambda act: nn.TransformerEncoderLayer(**SIZES, activation=act),
        {"src": TOKENS},
    ),
    "encoder": (
        lambda act: nn.TransformerEncoder(nn.TransformerEncoderLayer(**SIZES, activation=act), 2),
        {"src": TOKENS, "src_key_padding_mask": PADDING},
    ),
    "decoder": (
        lambda act: nn.TransformerDecoder(nn.TransformerDecoderLayer(**SIZES, activation=act), 2),
        {"tgt": TOKENS, "memory": TOKENS},
    ),
    "transformer": (
        lambda act: nn.Transformer(
            **SIZES, num_encoder_layers=1, num_decoder_layers=1, activation=act
        ),
        {"src": TOKENS, "tgt": TOKENS, "src_key_padding_mask": PADDING},
    ),
}


@pytest.mark.filterwarnings("ignore:enable_nested_tensor is True")
@pytest.mark.parametrize(
    "old", ["relu", F.gelu, nn.GELU(), torch.tanh], ids=["text", "function", "module", "tanh"]
)
@pytest.mark.parametrize("name", CLASSES)
def test_the_new_activation_runs_in_every_mode_and_copy(name, old, example):
    build, inputs = CLASSES[name]
    model, reference = build(old).eval(), build(F.mish)
    reference.load_state_dict(model.state_dict())
    changes = swap(model, "mish", example=example(inputs))
    assert (changes.kept, changes.missed) == ((), ())
    for version in (model, *clones(model)):
        with torch.no_grad():
            assert_close(version(**inputs), reference(**inputs))
        assert trace_activations(version, inputs) == []
        assert_close(version.train()(**inputs), reference(**inputs))


def test_the_tracer_sees_the_fast_path_that_plain_assignment_leaves_open():
    layer = nn.TransformerEncoderLayer(**SIZES)
    layer.activation = nn.Mish()
    assert [entry.kind for entry in trace_activations(layer, TOKENS)] == ["relu"]


class OwnFeedForward(nn.TransformerEncoderLayer):
    def _ff_block(self, x):
        return self.linear2(F.gelu(self.linear1(x)))


def test_a_method_that_pytorchs_forward_calls_is_changed():
    layer, reference = OwnFeedForward(**SIZES).eval(), CLASSES["encoder layer"][0](F.mish)
    reference.load_state_dict(layer.state_dict())
    assert fates(swap(layer, "mish")) == (["activation", "gelu_1"], [], [])
    with torch.no_grad():
        assert_close(layer(TOKENS), reference(TOKENS))


def test_a_copied_decoder_trains_its_own_parameters():
    model = CLASSES["decoder"][0]("relu")
    swap(model, "x * sigmoid(b*x); b=learn(1, per_channel=True)", example=(TOKENS, TOKENS))
    for clone in clones(model):
        clone(TOKENS, TOKENS).square().sum().backward()
        assert all(weight.grad is not None for weight in clone.parameters())
        assert (clone.layers[0].activation.channels, clone.layers[0].activation.channel_dim) == (
            12,
            -1,
        )
    assert all(weight.grad is None for weight in model.parameters())
