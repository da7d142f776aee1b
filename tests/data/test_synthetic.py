import numpy as np
import pytest

from edgecervix.data.phantom import phantom
from edgecervix.data.synthetic.clips import Clip, phantom_clip
from edgecervix.data.synthetic.scenes import SCENES, scene
from edgecervix.imaging.overlap import dice


def test_a_seed_fixes_the_phantom():
    assert np.array_equal(phantom(3)[0], phantom(3)[0])
    assert dice(phantom(3)[1], phantom(4)[1]) < 0.95


def test_the_phantoms_mask_is_a_pink_region_of_plausible_size():
    image, mask = phantom(0, (1920, 1080))
    blue, green, red = image[mask].mean(0)
    assert mask.shape == (1080, 1920) and 0.1 < mask.mean() < 0.6
    assert red > 1.25 * max(blue, green)


def test_a_clips_mask_moves_with_its_picture():
    _, mask = phantom(0)
    clip = Clip(np.dstack([mask * np.uint8(255)] * 3), mask, (320, 240), motion=3)
    assert dice(clip.frame(40)[..., 0] > 127, clip.mask(40)) > 0.999
    assert dice(clip.mask(0), clip.mask(40)) < 0.95


def test_a_camera_on_a_stand_shows_only_noise():
    clip = phantom_clip(0, (320, 240), motion=0, noise=3)
    assert (clip.frame(0).astype(float) - clip.frame(9)).std() == pytest.approx(3 * 2**0.5, rel=0.1)


@pytest.mark.parametrize("kind", SCENES)
def test_scenes_are_seeded(kind):
    assert np.array_equal(scene(1, kind=kind), scene(1, kind=kind))
    assert not np.array_equal(scene(1, kind=kind), scene(2, kind=kind))
