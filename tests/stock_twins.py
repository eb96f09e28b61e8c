"""Each module and layer beside a twin made of stock PyTorch, with parts of the same names."""

from functools import partial

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import nonlin
from nonlin.nn import layers
from nonlin.nn.jets import activate_jet
from nonlin.nn.layers.attention import attend
from nonlin.nn.layers.sequential import Scale

# Both rise steeply, so that a pooling window's winner is clear wherever its inputs differ.
FIXED = "x + tanh(x)"
LEARNED = "x + a * tanh(x); a=learn(0.5, per_channel=True)"


class PlusTanh(nn.Module):
    def __init__(self, channels=None):
        super().__init__()
        self.a = nn.Parameter(torch.ones(channels)) if channels else None

    def forward(self, x):
        wide = x.to(torch.promote_types(x.dtype, torch.float32)).movedim(1, -1)
        return (wide + wide.tanh() * (1 if self.a is None else self.a)).movedim(-1, 1).to(x.dtype)


class Masked(nn.Module):
    """A stock product with the mask that `layers.Dropout` would draw."""

    def __init__(self, rate):
        super().__init__()
        self.mask_of = layers.Dropout(rate).forward

    def forward(self, x):
        return x * self.mask_of(torch.ones_like(x))


class Chain(nn.Module):
    def __init__(self, conv=None, activation=None, pools=True, dropout=None):
        super().__init__()
        self.conv, self.activation, self.pools, self.dropout = conv, activation, pools, dropout

    def forward(self, x):
        x = self.activation(self.conv(x) if self.conv else x)
        x = F.max_pool2d(x, 2) if self.pools else x
        return self.dropout(x) if self.dropout else x


class Gate(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.activation = activation

    def forward(self, x):
        a, b = x.chunk(2, 1)
        return self.activation(a) * b


class Jet(nn.Module):
    """x + tanh(x) with its two slopes and the second derivative along the first."""

    def __init__(self, in_kernels):
        super().__init__()
        self.bias = nn.Parameter(torch.ones(19))
        # Not a part of this module, since it is never called: only its formula is read.
        self.ours = partial(activate_jet, module(FIXED)) if in_kernels else None

    def forward(self, jet):
        if self.ours:
            return self.ours(jet, self.bias, curved=1)
        x = jet[0] + self.bias
        tanh = x.tanh()
        first, second = 2 - tanh**2, -2 * tanh * (1 - tanh**2)
        bent = second * jet[1] ** 2 + first * jet[3]
        return torch.stack([x + tanh, first * jet[1], first * jet[2], bent])


class Attention(nn.Module):
    """Two heads, on queries, keys and values that lie side by side."""

    def __init__(self, in_kernels, causal):
        super().__init__()
        self.in_kernels, self.causal = in_kernels, causal

    def forward(self, x):
        # PyTorch's fused kernel misreads saved tensors whose strides a hook has changed.
        with sdpa_kernel(SDPBackend.MATH):
            if self.in_kernels:
                return attend(x, 2, causal=self.causal)
            parts = (part.unflatten(2, (2, -1)).transpose(1, 2) for part in x.chunk(3, 2))
            out = F.scaled_dot_product_attention(*parts, is_causal=self.causal)
        return out.transpose(1, 2).flatten(2)


def module(spec, channels=None):
    return nonlin.get(spec).module(channels)


def both(name, *arguments, **options):
    return tuple(getattr(home, name)(*arguments, **options) for home in (layers, nn))


def first_layer(spec, channels):
    ours, stock = both("Conv2d", 3, 16, 3)
    twin = Chain(stock, PlusTanh(channels), pools=False)
    return layers.ConvActivation(ours, module(spec, 16)), twin


def conv_pool(spec, channels, padding):
    ours, stock = both("Conv2d", 16, 16, 3, padding=padding)
    twin = Chain(stock, PlusTanh(channels), dropout=Masked(0.25))
    return layers.ConvPool(ours, module(spec, 16), 0.25), twin


def dense_layers(bias, factor=None, rate=None):
    ours, stock = ([layer] for layer in both("Linear", 131, 117, bias=bias))
    if factor:
        ours, stock = [*ours, Scale(factor)], [*stock, Scale(factor)]
    ours, stock = [*ours, module(FIXED)], [*stock, PlusTanh()]
    if rate:
        ours, stock = [*ours, layers.Dropout(rate)], [*stock, Masked(rate)]
    return layers.Sequential(*ours), nn.Sequential(*stock)


# By name: the input's shape, which is large enough for the kernels, and a maker of the pair.
TWINS = {
    "gelu": ((3, 5, 7), lambda: (module("gelu"), nn.GELU())),
    "relu": ((3, 5, 7), lambda: (module("relu"), nn.ReLU())),
    "learned": ((2, 5, 3, 7), lambda: (module(LEARNED, 5), PlusTanh(5))),
    "swiglu": ((3, 10, 7), lambda: (nonlin.get("silu").gated(channel_dim=1), Gate(nn.SiLU()))),
    "learned gate": ((9, 10), lambda: (nonlin.get(LEARNED).gated(5, 1), Gate(PlusTanh(5)))),
    "jet": ((4, 5, 19), lambda: (Jet(in_kernels=True), Jet(in_kernels=False))),
    "dropout": ((2, 5, 3, 7), lambda: (layers.Dropout(0.25), Masked(0.25))),
    "linear": ((17, 1024), lambda: both("Linear", 1024, 128)),
    "linear on tokens": ((5, 27, 128), lambda: both("Linear", 128, 128, bias=False)),
    "linear of odd widths": ((70, 131), lambda: both("Linear", 131, 117)),
    "dense and activation": ((3, 25, 131), lambda: dense_layers(bias=False)),
    "dense, scale, activation and dropout": ((70, 131), lambda: dense_layers(True, 3.0, 0.25)),
    "layer norm": ((5, 51, 131), lambda: both("LayerNorm", 131, eps=0.1)),
    "attention": ((2, 19, 30), lambda: (Attention(True, True), Attention(False, True))),
    "batch norm": ((33, 16, 17, 15), lambda: both("BatchNorm2d", 16)),
    "first convolution": ((2, 3, 7, 6), lambda: both("Conv2d", 3, 16, 3, padding=1, bias=False)),
    "convolution": ((3, 16, 7, 6), lambda: both("Conv2d", 16, 16, 3, padding=1)),
    "first layer": ((2, 3, 7, 6), lambda: first_layer(FIXED, None)),
    "learned first layer": ((2, 3, 7, 6), lambda: first_layer(LEARNED, 16)),
    "pool": (
        (3, 19, 7, 6),
        lambda: (layers.ActivationPool(module(LEARNED, 19)), Chain(activation=PlusTanh(19))),
    ),
    "convolution and pool": ((3, 16, 7, 8), lambda: conv_pool(FIXED, None, padding=0)),
    "learned convolution and pool": ((3, 16, 7, 6), lambda: conv_pool(LEARNED, 16, padding=1)),
}


def twins(name, seed=0):
    """Our module, its stock twin with the same random parameters, and an input."""
    shape, make = TWINS[name]
    torch.manual_seed(seed)
    ours, stock = make()
    for parameter in ours.parameters():
        if parameter.ndim == 1:
            parameter.data.uniform_(0.5, 1.5)
    stock.load_state_dict(ours.state_dict())
    return ours, stock, torch.randn(shape)
