import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from trials import random_data

from nonlin.errors import NonlinError
from nonlin.streams import CPU
from nonlin.study.recipe import Recipe
from nonlin.tasks.classification import Classifier
from nonlin.tasks.examples import Examples, augment
from nonlin.tasks.predictor import Ports


@pytest.mark.parametrize(
    ("batch_size", "sizes"), [(25, [25, 25, 10]), (30, [30, 30]), (59, [60]), (99, [60])]
)
def test_an_epoch_has_each_example_once_with_its_label(batch_size, sizes):
    split = random_data((5,), classes=4).test
    batches = list(Examples(split, CPU).shuffled(Recipe(batch_size=batch_size), 0, 1, len(sizes)))
    assert [len(labels) for _, labels in batches] == sizes
    served = [pair for x, y in batches for pair in zip(x.tolist(), y.tolist(), strict=True)]
    assert sorted(served) == sorted(zip(split.images.tolist(), split.labels.tolist(), strict=True))


def test_the_order_follows_the_seed_and_epoch_wherever_the_data_is_kept():
    def epoch(seed, number, resident=False):
        examples = Examples(random_data((6, 5, 3)).train, CPU, resident)
        return torch.cat(
            [x for x, _ in examples.shuffled(Recipe(crop=2, flip=True), seed, number, 1)]
        )

    assert torch.equal(epoch(0, 1), epoch(0, 1, resident=True))
    assert not torch.equal(epoch(0, 1), epoch(0, 2))
    assert not torch.equal(epoch(0, 2), epoch(1, 1))


@given(st.integers(4, 9), st.integers(4, 9), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_augmentation_gives_every_window_of_the_padded_image_and_no_other(
    height, width, channels, crop, flip
):
    image = np.arange(height * width * channels, dtype=np.uint8).reshape(height, width, channels)
    padded = np.pad(image, [(crop, crop), (crop, crop), (0, 0)], mode="reflect")
    windows = {
        padded[top : top + height, left : left + width][:, ::direction].tobytes()
        for top, left in np.ndindex(2 * crop + 1, 2 * crop + 1)
        for direction in ([1, -1] if flip else [1])
    }
    batch = torch.from_numpy(np.stack([image] * 600))
    augmented = augment(batch, Recipe(crop=crop, flip=flip), np.random.default_rng(0))
    assert {one.tobytes() for one in augmented.numpy()} == windows


def test_pixels_are_divided_by_255_and_features_left_alone():
    images = torch.tensor(random_data((6, 5, 3)).train.images)
    assert torch.equal(
        Classifier(nn.Identity(), Ports((3, 6, 5), "", "uint8"))(images),
        images.permute(0, 3, 1, 2) / 255,
    )
    features = torch.randn(4, 7)
    assert torch.equal(Classifier(nn.Identity(), Ports((7,), ""))(features), features)


@pytest.mark.parametrize("wrong", [torch.rand(1, 6, 5, 3), torch.zeros(1, 3, 6, 5).byte()])
def test_examples_in_another_scale_or_layout_are_refused(wrong):
    with pytest.raises(NonlinError, match=r"uint8 examples of shape \(6, 5, 3\)"):
        Classifier(nn.Identity(), Ports((3, 6, 5), "", "uint8"))(wrong)


def test_standardising_centres_each_channel_and_survives_a_constant_one():
    images = random_data((6, 5, 3)).train.images // np.array([1, 9, 1], np.uint8)
    images[..., 2] = 200
    classifier = Classifier(nn.Identity(), Ports((3, 6, 5), "", "uint8"))
    classifier.standardize_for(images)
    spread, mean = torch.std_mean(classifier(torch.tensor(images)), (0, 2, 3), correction=0)
    assert mean.tolist() == pytest.approx([0, 0, 0], abs=1e-5)
    assert spread.tolist() == pytest.approx([1, 1, 0], abs=1e-5)


def test_a_budget_in_steps_takes_whole_batches_from_one_pass_after_another():
    split = random_data((5,)).test
    batches = [x for x, _ in Examples(split, CPU).shuffled(Recipe(steps=9, batch_size=25), 0, 1, 5)]
    assert [len(x) for x in batches] == [25] * 5
    assert len(torch.cat(batches[:2]).unique(dim=0)) == 50
    assert not torch.equal(batches[0], batches[2])
