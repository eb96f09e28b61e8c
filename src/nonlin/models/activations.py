"""The one part of a network that varies, kept from disturbing the parts that must not."""

from torch import Tensor, nn

from nonlin.errors import StopStudyError
from nonlin.nn import ActivationLike, Gated, factory
from nonlin.streams import Stream, seeded
from nonlin.study import Trial

# An attribute, not a list of modules, because some models deep-copy their layers.
_MARK = "_is_under_study"


class ActivationMaker:
    """Makes the modules that `sites` finds, without drawing from the weights' stream."""

    def __init__(
        self,
        activation: ActivationLike,
        seed: int = 0,
        *,
        first_layers: tuple[str, ...] = (),
        gated: bool = False,
    ) -> None:
        self._factories = [factory(each) for each in (*first_layers, activation)]
        self.__wrapped__ = self._factories[-1]
        self._seed, self._activation = seed, activation
        self.gated = gated
        self.modules: list[nn.Module] = []

    @classmethod
    def of(cls, trial: Trial, custom: ActivationLike | None = None) -> "ActivationMaker":
        activation = trial.activation if custom is None else custom
        return cls(activation, trial.seed, first_layers=trial.first_layers, gated=trial.gated)

    @property
    def made(self) -> int:
        return len(self.modules)

    def __call__(self, channels: int | None = None, channel_dim: int = 1) -> nn.Module:
        if isinstance(channels, Tensor):
            raise StopStudyError(
                "The activation is given as a maker of modules, not a function of tensors: "
                "make self.act = activation() in __init__, and call self.act(x) in forward."
            )
        make = self._factories[min(self.made, len(self._factories) - 1)]
        with seeded(self._seed, Stream.ACTIVATION_WEIGHTS, self.made):
            module = make(channels, channel_dim)
        self.modules.append(module)
        setattr(module, _MARK, True)
        return Gated(lambda: module, channel_dim=channel_dim) if self.gated else module

    def __repr__(self) -> str:
        return f"ActivationMaker({self._activation!r})"

    def check_all_used(self, model: str) -> None:
        if 0 < self.made < len(self._factories):
            raise StopStudyError(
                f"Activations are named for {len(self._factories)} layers, "
                f"but {model} asks for only {self.made}."
            )


def sites(network: nn.Module) -> dict[str, nn.Module]:
    """The modules that came from an `ActivationMaker`, by path."""
    return {path: module for path, module in network.named_modules() if hasattr(module, _MARK)}
