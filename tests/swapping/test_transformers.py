"""PyTorch's Transformer classes, with their fast paths, and models of the transformers library."""

import copy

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


TEXT = {"input_ids": torch.arange(12).view(2, 6)}
IMAGES = {"pixel_values": torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))}
BLOCKS = {
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
}
WORDS = {
    "vocab_size": 20,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": 1,
    "initializer_range": 0.5,
}
# The class, its sizes, the setting that names its activation, our equal, an input, and what stays.
PUBLISHED = [
    (
        "ResNetForImageClassification",
        {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 1]},
        "hidden_act",
        "relu",
        IMAGES,
        [],
    ),
    (
        "ViTForImageClassification",
        {**BLOCKS, "image_size": 16, "patch_size": 8, "initializer_range": 0.5},
        "hidden_act",
        "gelu",
        IMAGES,
        [],
    ),
    (
        "GPT2LMHeadModel",
        {"n_embd": 8, "n_layer": 2, "n_head": 2, **WORDS},
        "activation_function",
        "gelu_tanh",
        TEXT,
        [],
    ),
    ("LlamaForCausalLM", {**BLOCKS, **WORDS}, "hidden_act", "silu", TEXT, []),
    ("Phi3ForCausalLM", {**BLOCKS, **WORDS}, "hidden_act", "silu", TEXT, []),
    ("BertModel", {**BLOCKS, **WORDS}, "hidden_act", "gelu", TEXT, ["pooler.activation"]),
]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "sizes", "setting", "own", "inputs", "kept"),
    PUBLISHED,
    ids=[row[0] for row in PUBLISHED],
)
def test_published_architectures(name, sizes, setting, own, inputs, kept, example):
    import transformers

    cls = getattr(transformers, name)
    model = cls(cls.config_class(**sizes)).eval()
    before = model(**inputs)[0]
    assert fates(swap(model, own, example=example(inputs)))[1:] == (kept, [])
    assert_close(model(**inputs)[0], before, rtol=1e-4, atol=1e-4)

    reference = cls(cls.config_class(**sizes, **{setting: "hardswish"})).eval()
    for module in reference.modules():  # ResNet's configuration does not reach all of its layers.
        for child, layer in module.named_children():
            if isinstance(layer, nn.ReLU):
                setattr(module, child, nn.Hardswish())
    reference.load_state_dict(model.state_dict())
    swap(model, "hardswish", example=example(inputs))
    assert_close(copy.deepcopy(model)(**inputs)[0], reference(**inputs)[0], rtol=1e-4, atol=1e-4)
    assert not torch.allclose(model(**inputs)[0], before, atol=1e-3)
    assert [entry.path for entry in trace_activations(model, inputs)] == kept
