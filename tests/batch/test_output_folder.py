"""An output folder loses nothing: not to a second run, a kill or a full disk."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from edgecervix.batch import journal as journals
from edgecervix.batch.journal import Journal
from edgecervix.batch.segmenting import Options, segment_into
from edgecervix.batch.sources import find_sources
from edgecervix.core.files import write_file
from edgecervix.core.progress import silent
from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_jpeg, read_image
from edgecervix.imaging.overlap import dice
from tests.support.results import results

PHANTOMS = [phantom(seed, (160, 120)) for seed in range(6)]


def photos(folder, seeds, names="abcdef"):
    for name, seed in zip(names, seeds, strict=False):
        write_file(Path(folder, f"{name}.jpg"), encode_jpeg(PHANTOMS[seed][0]), durable=False)


def is_mask_of(row, seed):
    return dice(read_image(Path("out", row["mask"]))[..., 0] > 0, PHANTOMS[seed][1]) > 0.93


def edit(path, rows=slice(0, 5), value=255):
    mask = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    mask[rows, 70:75] = value
    cv2.imwrite(path, mask)
    return Path(path).read_bytes()


@pytest.fixture
def run(segmenter):
    def segment(*paths, say=silent, **options):
        sources = find_sources(list(map(Path, paths)), Path("out"), say, videos_in_folders=False)
        return segment_into(Path("out"), sources, segmenter, Options(**options), say, lambda items, *_: items)

    return segment


def test_only_what_is_new_changed_or_missing_is_done_again(run):
    photos("in", range(4))
    run("in", crops=32)
    photos("in", [4, 5], "be")
    Path("out/c.png").unlink()
    Path("out/results.csv").unlink()
    tally = run("in")
    assert (tally.done, tally.resumed) == (5, 2) and all(map(is_mask_of, results().values(), [0, 4, 2, 3, 5]))
    assert sorted(path.name for path in Path("out/crops").iterdir()) == ["a.png", "d.png"]
    assert run("in", crops=48).resumed == 0 and len(read_image(Path("out/crops/a.png"))) == 48


@pytest.mark.parametrize("journal_lost", [False, True])
def test_an_edited_mask_stays_whatever_is_asked_next(run, journal_lost):
    photos("in", range(2))
    run("in")
    edited = edit("out/a.png")
    if journal_lost:
        shutil.rmtree("out/.segment")
    assert run("in", crops=32).edited == 1
    assert [row["mask_edited"] for row in results().values()] == ["true", "false"]
    photos("in", [3])
    for _ in range(2):
        assert "has changed since" in run("in").errors[0] and results()["a.jpg"]["mask"] == ""
    assert Path("out/a.png").read_bytes() == edited


def test_a_picture_that_is_damaged_now_loses_its_mask(run):
    photos("in", range(2))
    run("in")
    Path("in/a.jpg").write_bytes(b"")
    assert len(run("in").errors) == 1 and not Path("out/a.png").exists()


def test_runs_add_up_and_another_folders_picture_of_the_same_name_is_kept_apart(run):
    photos("monday", [0, 1])
    photos("tuesday", [2])
    write_file(Path("tuesday/b.jpeg"), encode_jpeg(PHANTOMS[3][0]))
    for folder in ("monday", "tuesday", "tuesday"):
        run(folder)
    assert list(results()) == ["a.jpg", "b.jpg", "tuesday/a.jpg", "b.jpeg"]
    assert all(map(is_mask_of, results().values(), range(4)))
    Path("monday").rename("moved")
    assert run("moved").resumed == 2 and len(results()) == 4


def test_an_emptied_folder_starts_afresh(run):
    photos("monday", [0, 1])
    photos("tuesday", [2])
    run("monday")
    for path in Path("out").glob("[!.]*"):
        path.unlink()
    for _ in range(2):
        run("tuesday")
        assert list(results()) == ["a.jpg"] and is_mask_of(results()["a.jpg"], 2)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_an_old_encoding_is_resumed(run):
    photos("in", [0], [os.fsdecode(b"caf\xe9")])
    assert [run("in").resumed for _ in range(2)] == [0, 1] and len(results()) == 1


def test_a_second_run_waits_for_the_first(run):
    photos("in", range(2))
    waiting = threading.Event()
    second = threading.Thread(target=run, args=["in/b.jpg"], kwargs={"say": lambda _: waiting.set()})
    with Journal.locked(Path("out"), silent) as first:
        second.start()
        assert waiting.wait(120)
        first.enter(journals.Entry(name="first.jpg", rows=[{"file": "first.jpg"}]))
        first.write_table()
    second.join()
    assert list(results()) == ["first.jpg", "b.jpg"]


@pytest.mark.parametrize("writes", range(4))
def test_a_full_disk_costs_no_row_and_the_next_run_finishes(run, monkeypatch, writes):
    photos("in", range(3))
    run("in/a.jpg")
    left = iter(range(writes))

    def filling(path, data, **options):
        if next(left, None) is None:
            with Path("out/.segment/journal.jsonl").open("a") as file:
                file.write('\n{"source": "b.jpg", "fil')
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        write_file(path, data, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(journals, "write_file", filling)
        run("in", crops=32)
    assert is_mask_of(results()["a.jpg"], 0)
    assert not run("in", crops=32).errors and all(map(is_mask_of, results().values(), range(3)))
    assert len(results()) == len(list(Path("out/crops").iterdir())) == 3


_KILLED = """
import os
from edgecervix.batch.journal import Journal
from edgecervix.cli.main import main
enter = Journal.enter
Journal.enter = lambda self, entry: os.kill(os.getpid(), 9) if entry.name == "e.jpg" else enter(self, entry)
main(["segment", "in", "--out", "out", "--crops", "32"])
"""


def test_a_killed_run_keeps_the_table_and_is_resumed(run):
    photos("in", range(6))
    run("in/a.jpg", "in/f.jpg")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.run([sys.executable, "-c", _KILLED], env=environment).returncode == -signal.SIGKILL
    assert {"a.jpg", "f.jpg"} <= set(results())
    tally = run("in", crops=32)
    assert (tally.done, tally.resumed, tally.edited) == (6, 4, 0) and len(results()) == 6


def as_version_0_1_wrote(segmenter, names):
    lines = ["file,mask,found,confidence,x0,y0,x1,y1,area_share,width,height,error"]
    for name, (image, _) in zip(names, PHANTOMS, strict=False):
        result = segmenter(image)
        write_file(Path(f"out/{name}.png"), cv2.imencode(".png", result.mask * np.uint8(255))[1].tobytes())
        box, share = ",".join(map(str, result.box)), cv2.contourArea(result.outline) / result.mask.size
        lines.append(f"{name}.jpg,{name}.png,true,1.0,{box},{share:.4f},160,120,")
    write_file(Path("out/results.csv"), "\r\n".join(lines))


def test_a_folder_of_version_0_1_is_taken_over_but_for_its_corrected_masks(run, segmenter):
    photos("in", range(5))
    as_version_0_1_wrote(segmenter, "abcdef")
    cv2.imwrite("out/c.png", PHANTOMS[4][1] * np.uint8(255))
    corrected = {"a": edit("out/a.png"), "b": edit("out/b.png", slice(58, 62), 0), "c": Path("out/c.png").read_bytes()}
    untouched = Path("out/d.png").read_bytes()
    assert run("in").edited == 3 and len(results()) == 6
    assert {name: Path(f"out/{name}.png").read_bytes() for name in "abc"} == corrected
    assert Path("out/d.png").read_bytes() != untouched == Path("out/.segment/earlier/d.png").read_bytes()


@pytest.mark.parametrize("table", [None, "ours", "theirs", "extended"])
def test_other_peoples_files_are_refused_whatever_table_lies_beside_them(cli, run, table):
    photos("in", range(2))
    run("in/b.jpg")
    ours = Path("out/results.csv").read_text()
    Path("truth").mkdir()
    if table:
        texts = {"ours": ours, "theirs": "name,score\n", "extended": ours.replace("\n", ",grade\n", 1)}
        Path("truth/results.csv").write_text(texts[table])
    if table in (None, "ours"):
        cv2.imwrite("truth/a.png", PHANTOMS[0][1] * np.uint8(255))
    before = {path: path.read_bytes() for path in Path("truth").iterdir()}
    ran = cli("segment", "in", "--out", "truth")
    assert ran.status == 2 and "overwritten" in ran.err
    assert {path: path.read_bytes() for path in Path("truth").glob("[!.]*")} == before


def test_earlier_results_within_a_folder_are_no_pictures():
    photos("in", [0])
    photos("in/old", [1])
    Path("in/old/.segment").mkdir()
    assert [source.name for source in find_sources([Path("in")], None, silent, videos_in_folders=True)] == ["a.jpg"]
