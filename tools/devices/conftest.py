import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from edgecervix.data.phantom import write_phantoms
from edgecervix.data.readers.layouts import open_dataset
from tools.devices.supplies import WORK

pytest.register_assert_rewrite("tools.devices.job")

from tools.devices.job import DICE_MARGIN, Machine  # noqa: E402

_PICTURES = 16
_DATA = os.environ.get("EDGECERVIX_DATA") and Path(os.environ["EDGECERVIX_DATA"]).resolve()


@contextmanager
def _working_in(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("CACHE", "STATE"):
            patch.setenv(f"EDGECERVIX_{name}", str(folder / name.lower()))
        yield patch


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path):
    with _working_in(tmp_path):
        yield


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """A folder of real images with their masks, or of phantoms where EDGECERVIX_DATA is not set."""
    folder = tmp_path_factory.mktemp("data") / "pictures"
    if not _DATA:
        return write_phantoms(folder, _PICTURES)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
        for path in sorted((_DATA / "iarc/test" / part).iterdir())[:_PICTURES]:
            shutil.copyfile(path, folder / part / path.name)
    return folder


@pytest.fixture(scope="session")
def native_dice(pictures, tmp_path_factory):
    with _working_in(tmp_path_factory.mktemp("native")) as patch:
        patch.setenv("EDGECERVIX_CACHE", str(WORK / "native-cache"))
        score = Machine([sys.executable]).dice(pictures)
    assert score > 0.85
    return score


@pytest.fixture
def as_good_as_native(native_dice):
    def check(score):
        print(f"Dice {score:.4f}, native {native_dice:.4f}, on {'real images' if _DATA else 'phantoms'}")
        assert score >= native_dice - DICE_MARGIN

    return check


@pytest.fixture
def does_the_main_job(pictures, as_good_as_native):
    def check(machine, backend, precision, *, streams=True):
        engine = machine.build(backend, precision)
        as_good_as_native(machine.dice(pictures, "--engine", engine))
        if streams:
            assert machine.streamed_dice(engine, open_dataset(pictures)) > 0.85

    return check
