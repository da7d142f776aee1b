from pathlib import Path

import pytest

from edgecervix.core.errors import InputError
from edgecervix.core.files import check_outputs, read_bytes, replacing, write_file


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    write_file(path := tmp_path / "a.txt", "old")
    with pytest.raises(RuntimeError), replacing(path) as partial:
        partial.write_text("half")
        raise RuntimeError
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_an_output_may_not_be_an_input_under_another_name(tmp_path):
    write_file(tmp_path / "a", "x")
    Path("link").symlink_to("a")
    with pytest.raises(InputError, match="overwritten"):
        check_outputs([Path("link")], [tmp_path / "a"])


def test_a_file_past_the_limit_is_refused_unread():
    with Path("big").open("wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(InputError, match=r"big has 2048 MB, over the limit"):
        read_bytes(Path("big"))


def test_two_outputs_cannot_be_one_file():
    with pytest.raises(InputError, match="named for two outputs"):
        check_outputs([Path("out.json"), None, Path("folder/../OUT.json")])
