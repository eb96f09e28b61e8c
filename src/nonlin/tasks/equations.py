"""Differential equations in two variables, each with its exact solution."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Equation(ABC):
    """Points are N×2, within `corners`, and values have one number for each point."""

    test_hidden: bool = False

    word: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raised when the equation changes, so that stored trials are not reused."""
    corners: ClassVar[tuple[tuple[float, float], tuple[float, float]]]
    axes: ClassVar[str]
    task: ClassVar[str] = "pde"

    @property
    def name(self) -> str:
        return self.word + " (scored on validation)" * self.test_hidden

    @property
    def fingerprint(self) -> str:
        return f"{self.word}-{self.revision}" + "-hidden" * self.test_hidden

    @abstractmethod
    def constrained(self, points: Tensor, free: Tensor) -> Tensor:
        """Turn a network's values into ones that meet the boundary and initial conditions."""

    @abstractmethod
    def residual(self, u: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
        """How far `u` is from satisfying the equation at each point, which requires a gradient."""

    @abstractmethod
    def exact(self, points: Tensor) -> Tensor: ...


class Helmholtz(Equation):
    """-Δu - k²u = k² sin(kx) sin(ky) with k = 4π, and u = 0 on the edge of the unit square."""

    word = "helmholtz"
    corners = (0.0, 0.0), (1.0, 1.0)
    axes = "x down, y across"
    k = 4 * math.pi

    def constrained(self, points: Tensor, free: Tensor) -> Tensor:
        x, y = (4 * points * (1 - points)).unbind(1)
        return free * x * y

    def residual(self, u: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
        value = u(points)
        u_x, u_y = _gradient(value, points)
        laplacian = _gradient(u_x, points)[0] + _gradient(u_y, points)[1]
        return laplacian / self.k**2 + value + self.exact(points.detach())

    def exact(self, points: Tensor) -> Tensor:
        x, y = torch.sin(self.k * points).unbind(1)
        return x * y


class Burgers(Equation):
    """u_t + u u_x = nu u_xx with nu = 0.01/π, from u = -sin(πx), with u = 0 at x = ±1, to t = 1."""

    word = "burgers"
    corners = (-1.0, 0.0), (1.0, 1.0)
    axes = "x down, time across"
    viscosity = 0.01 / math.pi
    _NODES = 128

    def constrained(self, points: Tensor, free: Tensor) -> Tensor:
        x, t = points.unbind(1)
        return free * t * (1 - x * x) - torch.sin(math.pi * x)

    def residual(self, u: Callable[[Tensor], Tensor], points: Tensor) -> Tensor:
        value = u(points)
        u_x, u_t = _gradient(value, points)
        return u_t + value * u_x - self.viscosity * _gradient(u_x, points)[0]

    def exact(self, points: Tensor) -> Tensor:
        """The Cole-Hopf solution, whose two integrals are taken by Gauss-Hermite quadrature."""
        nodes, weights = map(torch.from_numpy, np.polynomial.hermite.hermgauss(self._NODES))
        x, t = points[:, :1], points[:, 1:]
        angles = math.pi * (x - (4 * self.viscosity * t).sqrt() * nodes)
        shares = torch.softmax(weights.log() - angles.cos() / (2 * math.pi * self.viscosity), 1)
        return -(shares * angles.sin()).sum(1)


EQUATIONS: dict[str, Callable[..., Equation]] = {kind.word: kind for kind in (Helmholtz, Burgers)}


def _gradient(values: Tensor, points: Tensor) -> tuple[Tensor, ...]:
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0].unbind(1)
