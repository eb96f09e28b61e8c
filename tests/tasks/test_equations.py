import io

import numpy as np
import pytest
import torch
from PIL import Image
from trials import build, task_for

from nonlin import NonlinError, load_data
from nonlin.nn.execution import execution
from nonlin.study import Recipe
from nonlin.tasks.equations import EQUATIONS
from nonlin.tasks.jets import jet_by_autograd, jet_through
from nonlin.tasks.pde import _solved_grid


@pytest.fixture(params=EQUATIONS)
def equation(request):
    return EQUATIONS[request.param]()


def inside(equation, count=2000):
    low, high = equation.corners
    return torch.tensor(np.random.default_rng(0).uniform(low, high, (count, 2)), requires_grad=True)


def test_the_exact_solution_satisfies_its_residual_and_a_wrong_one_does_not(equation):
    points = inside(equation)
    jet = jet_by_autograd(equation.exact, points, equation.curved)
    assert equation.residual(jet, points).abs().max() < 1e-6
    assert equation.residual(1.01 * jet, points).abs().max() > 1e-3


@pytest.mark.parametrize(
    "activation", ["tanh", "x + sin(x)^2", "x * sigmoid(b*x); b=learn(1, per_channel=True)"]
)
def test_carrying_derivatives_forward_gives_the_loss_and_gradients_of_autograd(
    equation, activation
):
    task, recipe = task_for(equation), Recipe(frequency=3.0, batch_size=37)
    model = build(activation, "mlp(width=19)", task.ports, task="pde", recipe=recipe)
    batch = next(task.batches(recipe, 0, 1, 1))

    def loss_and_gradients(engine):
        with execution(engine):
            loss = task.loss(model, batch, recipe)["loss"]
            assert (jet_through(model.network, torch.ones(4, 1, 2), 1) is None) == (
                engine != "fast"
            )
            return loss, torch.autograd.grad(loss, list(model.parameters()))

    fast, reference = map(loss_and_gradients, ("fast", "reference"))
    torch.testing.assert_close(fast, reference, rtol=1e-4, atol=1e-5)


def test_any_network_meets_the_exact_solution_on_the_boundary(equation):
    points, exact = _solved_grid(equation, "test")
    model = build("tanh", ports=task_for(equation).ports, task="pde").eval()
    errors = model(points).view_as(exact) - exact
    edges = [errors[0], errors[-1], errors[:, 0], *[errors[:, -1]] * (equation.word == "helmholtz")]
    assert torch.cat(edges).abs().max() < 1e-5 < errors.abs().mean()


def test_the_shock_of_burgers_is_as_steep_as_published():
    """Basdevant and others (1986): the slope at x = 0 peaks at -152.00516, when πt = 1.6037."""
    point = torch.tensor([[0, 1.6037 / np.pi]], dtype=torch.float64, requires_grad=True)
    (slopes,) = torch.autograd.grad(EQUATIONS["burgers"]().exact(point).sum(), point)
    assert slopes[0, 0].item() == pytest.approx(-152.00516, abs=1e-4)


def test_validation_and_test_share_no_point(equation):
    validation, test = (_solved_grid(equation, split)[0] for split in ("val", "test"))
    assert torch.cdist(validation.double(), test.double()).min() > 1e-3


def test_an_equation_has_no_epochs(equation):
    with pytest.raises(NonlinError, match="as steps"):
        task_for(equation).check(Recipe(epochs=3))


def test_a_fields_picture_is_its_photo(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    picture = task_for(load_data(tmp_path / "photo.png", image_size=(20, 30))).picture()
    assert np.array_equal(Image.open(io.BytesIO(picture.png)), pixels)
