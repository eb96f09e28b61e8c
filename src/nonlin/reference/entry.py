"""All that a reference says about one activation, for the gallery and for notebooks."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup, escape

from nonlin.catalogue import Activation
from nonlin.catalogue.properties.traits import traits_of
from nonlin.reference.pages import environment
from nonlin.reference.sketch import Sketch, sketch
from nonlin.reference.symbols import definitions
from nonlin.reference.traces import span_for, trace
from nonlin.reference.wording import latex_equations, parameter_texts


@dataclass(frozen=True)
class FunctionPage:
    f: Activation
    file: str = ""

    @property
    def key(self) -> str:
        """What stands for it in an address."""
        return self.file.removesuffix(".html")

    @property
    def family(self) -> str:
        return self.f.family or "your formulas"

    @property
    def note(self) -> Markup:
        return Markup(re.sub("`(.+?)`", r"<code>\1</code>", escape(self.f.note)))

    @property
    def equations(self) -> tuple[str, str]:
        return latex_equations(self.f)

    def definitions(self, equations: Sequence[str]) -> list[str]:
        return definitions(self.f, equations)

    @cached_property
    def traits(self) -> list[str]:
        return traits_of(self.f)

    @property
    def parameters(self) -> dict[str, str]:
        return parameter_texts(self.f)

    @property
    def search_data(self) -> dict[str, object]:
        f = self.f
        names = [f.label, *filter(None, [f.name]), *f.aliases]
        return {"names": names, "traits": self.traits, "text": f"{self.family} {f.note}"}

    @property
    def usage(self) -> str:
        """Python that uses the function through nonlin."""
        spec = self.f.spec
        per_channel = any(parameter.per_channel for parameter in self.f.formula.learned)
        return (
            f'import nonlin\n\nf = nonlin.get("{spec}")\n'
            "f(0.5), f.derivative(0.5)  # or arrays, or tensors\n"
            f"layer = f.module({'channels=64' * per_channel})  # a torch.nn.Module\n"
        )

    @property
    def bench_command(self) -> str:
        return shlex.join(["nonlin", "bench", self.f.spec])

    @cached_property
    def charts(self) -> list[Sketch]:
        span = span_for([self.f])
        return [sketch([trace(self.f, order, span, 401)], span, 400, 250) for order in (0, 1)]

    @property
    def thumbnail(self) -> Sketch:
        span = span_for([self.f])
        value, slope = (trace(self.f, order, span, points=81) for order in (0, 1))
        return sketch([value, slope], span, 150, 96)


def notebook_html(f: Activation) -> str:
    """Return the equations, charts and properties as HTML that needs no script and no network."""
    return environment().get_template("notebook.html").render(entry=FunctionPage(f))
