"""Published architectures from transformers and timm, made small and with random weights."""

import copy
import logging

import pytest
import torch
from swapping.models import fates
from torch import nn
from torch.testing import assert_close

from nonlin import swap
from nonlin.nn import ActivationModule
from nonlin.swapping import trace_activations

pytestmark = pytest.mark.heavy

TEXT = {"input_ids": torch.arange(2, 16).view(2, 7)}
PIXELS = torch.randn(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
IMAGES, SOUND = {"pixel_values": PIXELS}, {"input_values": PIXELS[:, 0].flatten(1)}
BLOCKS = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
BLOCKS |= {"intermediate_size": 12}
WORDS = {"vocab_size": 20, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1}
STAGES = {"hidden_sizes": [8, 24], "depths": [1, 2]}
SWIN = {"embed_dim": 6, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4}
SWIN |= {"image_size": 64, "drop_path_rate": 0.2}
SPEECH = {"conv_dim": [6, 6], "conv_stride": [8, 8], "conv_kernel": [8, 8]}
SPEECH |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
T5 = {"d_model": 8, "d_kv": 4, "d_ff": 12, "num_layers": 2, "num_heads": 2, **WORDS}
# Each class with its sizes, its input, and nonlin's equal of its hidden activation.
TRANSFORMERS = {
    "ResNetModel": ({"embedding_size": 4, **STAGES}, IMAGES, "relu"),
    "RegNetModel": ({"embedding_size": 4, "groups_width": 4, **STAGES}, IMAGES, "relu"),
    "MobileNetV2Model": ({"depth_multiplier": 0.25}, IMAGES, "relu6"),
    "ConvNextModel": ({"num_stages": 2, "drop_path_rate": 0.2, **STAGES}, IMAGES, "gelu"),
    "ConvNextV2Model": ({"num_stages": 2, **STAGES}, IMAGES, "gelu"),
    "SwinModel": (SWIN, IMAGES, "gelu"),
    "ViTModel": ({**BLOCKS, "image_size": 64}, IMAGES, "gelu"),
    "Wav2Vec2Model": ({**BLOCKS, **SPEECH}, SOUND, "gelu"),
    "BertModel": ({**BLOCKS, **WORDS}, TEXT, "gelu"),
    "GPT2LMHeadModel": ({"n_embd": 8, "n_layer": 2, "n_head": 2, **WORDS}, TEXT, "gelu_tanh"),
    "T5EncoderModel": (T5, TEXT, "relu"),
    "LlamaForCausalLM": ({**BLOCKS, **WORDS}, TEXT, "silu"),
    "Phi3Model": ({**BLOCKS, **WORDS}, TEXT, "silu"),
}
TIMM = {
    "resnet10t": ({}, "relu"),
    "seresnet18": ({}, "relu"),
    "densenet121": ({"block_config": (2, 2), "growth_rate": 8}, "relu"),
    "regnety_002": ({}, "relu"),
    "efficientnet_b0": ({}, "silu"),
    "mobilenetv2_050": ({}, "relu6"),
    "convnext_atto": ({"drop_path_rate": 0.2}, "gelu"),
    "swin_tiny_patch4_window7_224": (
        {"img_size": 64, "embed_dim": 6, "window_size": 4, "depths": (2, 2), "num_heads": (1, 2)},
        "gelu",
    ),
    "vit_tiny_patch16_224": ({"img_size": 64, "depth": 2}, "gelu"),
    "mixer_s32_224": ({"img_size": 64}, "gelu"),
    "eva02_tiny_patch14_224": ({"img_size": 64, "patch_size": 16, "depth": 2}, "silu"),
}
WEIGHTED = nn.Linear | nn.Conv1d | nn.Conv2d


def from_transformers(name, **changes):
    import transformers

    cls = getattr(transformers, name)
    return cls(cls.config_class(**TRANSFORMERS[name][0], **changes)).eval()


@pytest.fixture(params=[*TRANSFORMERS, *TIMM])
def published(request):
    """A model, its input and its activation, with weights large enough for the curve to matter."""
    if request.param in TIMM:
        options, own = TIMM[request.param]
        model = pytest.importorskip("timm").create_model(request.param, **options)
        inputs = {"x": PIXELS}
    else:
        model, (_, inputs, own) = from_transformers(request.param), TRANSFORMERS[request.param]
    for weight in model.parameters():
        if weight.ndim > 1:
            nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
        else:
            nn.init.uniform_(weight, 0.2, 1)
    return model.double().eval(), {k: as_double(v) for k, v in inputs.items()}, own


def as_double(tensor):
    return tensor.double() if tensor.is_floating_point() else tensor


@torch.no_grad()
def output_of(model, inputs):
    output = model(**inputs)
    return output if isinstance(output, torch.Tensor) else output[0]


def test_its_own_activation_changes_nothing_and_another_does(published, example):
    model, inputs, own = published
    before = output_of(model, inputs)
    changes = swap(model, own, example=example(inputs))
    assert changes.changed
    assert not changes.missed
    assert_close(output_of(model, inputs), before)
    assert all(entry.path for entry in changes.kept)
    kept = {entry.kind for entry in changes.kept}
    assert (
        {entry.kind for entry in trace_activations(model, inputs)}
        <= kept
        <= {"sigmoid", "tanh", "softmax"}
    )

    assert fates(swap(model, "softsign", example=example(inputs))) == fates(changes)
    assert not torch.allclose(output_of(copy.deepcopy(model), inputs), before, rtol=1e-3)


def test_each_channel_gets_a_parameter(published):
    model, inputs, own = published
    before = output_of(model, inputs)
    changes = swap(model, f"a * {own}(x); a=learn(1, per_channel=True)", example=inputs)
    assert not changes.missed
    assert_close(output_of(model, inputs), before)

    # The layer that ran last before an activation says where its channels are.
    layers, checked = [], []

    def check(module, args):
        is_filter = isinstance(layers[-1], nn.Conv1d | nn.Conv2d)
        assert module.channel_dim == (1 if is_filter else -1)
        assert module.channels == args[0].shape[module.channel_dim]
        checked.append(module)

    for module in model.modules():
        if isinstance(module, WEIGHTED) or type(module).__name__ == "Conv1D":
            module.register_forward_hook(lambda layer, *_: layers.append(layer))
        elif isinstance(module, ActivationModule):
            module.register_forward_pre_hook(check)
    output = model(**inputs)
    assert len(checked) == len(changes.changed)
    output = output if isinstance(output, torch.Tensor) else output[0]
    (output * torch.randn_like(output)).sum().backward()
    assert all(model.get_submodule(entry.path).a.grad.any() for entry in changes.changed)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("SwinModel", "hidden_act"),
        ("LlamaForCausalLM", "hidden_act"),
        ("GPT2LMHeadModel", "activation_function"),
    ],
)
def test_a_swapped_model_equals_one_configured_that_way(name, setting, example):
    model, inputs = from_transformers(name, initializer_range=0.5), TRANSFORMERS[name][1]
    reference = from_transformers(name, **{setting: "hardswish"})
    swap(model, "hardswish", example=example(inputs))
    reference.load_state_dict(model.state_dict())
    assert_close(output_of(model, inputs), output_of(reference, inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("activation", ["mish", "prelu"])
@pytest.mark.parametrize("as_trainer_does", [False, True])
def test_from_pretrained_cannot_lose_a_swap_unnoticed(
    activation, as_trainer_does, tmp_path, caplog, monkeypatch
):
    from safetensors.torch import load_file

    model = from_transformers("BertModel", initializer_range=0.5)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    assert "from_pretrained" in str(swap(nn.ModuleList([model]), activation))
    model = copy.deepcopy(model)
    model.save_pretrained(tmp_path, state_dict=model.state_dict() if as_trainer_does else None)
    assert f"old activation, not {activation}" in caplog.text

    loaded = type(model).from_pretrained(tmp_path)
    assert "ACTIVATIONS_WERE_SWAPPED" in caplog.text
    swap(loaded, activation)
    loaded.load_state_dict(load_file(tmp_path / "model.safetensors"))
    assert_close(output_of(loaded, TEXT), output_of(model, TEXT))


def test_a_swap_in_a_part_of_a_pretrained_model_warns_at_once(caplog):
    swap(from_transformers("BertModel").encoder, "mish")
    assert "from_pretrained" in caplog.text
