"""Whatever happens, no capture that showed "Saved" is lost, changed or filed under another exam.

EDGECERVIX_SEEDS=100 runs more of it.
"""

import errno
import os
import random
from collections import Counter
from pathlib import Path

import pytest

from edgecervix.formats.captures import Phase, is_exam, open_exam
from tests.support.device import Device

ACTIONS = {"capture": 10, "new": 2, "end": 1, "resume": 4, "discard": 3, "restore": 3, "phase": 1, "acid": 1}
POCKET = Path("pocket")


class Killed(BaseException):
    pass


class Ward:
    """Two pages that lag behind the device, and mishaps that strike between any two steps on disk."""

    def __init__(self, manifest, seed, monkeypatch):
        self.random, self.mishap, self.fuse, self.full = random.Random(seed), None, 0, False
        self.saved, self.thrown_away = {}, set()  # by code and number
        self.confirmed = None  # the exam that somebody has last said this patient belongs to
        self.seen = Counter()
        write_bytes = Path.write_bytes
        monkeypatch.setattr(os, "fsync", lambda _: self.strike())
        monkeypatch.setattr(Path, "write_bytes", lambda *given: self.need_space() or write_bytes(*given))
        self.device = Device(manifest, size_wh=(64, 48))
        self.pages = [self.device.status()] * 2

    def need_space(self):
        if self.full:
            raise OSError(errno.ENOSPC, "No space left on device")

    def strike(self):
        self.fuse -= 1
        if self.fuse == 0:
            self.seen[f"{self.mishap.__name__} in mid-action"] += 1
            self.mishap()

    def kill(self):
        raise Killed

    def fill_disk(self):
        self.full = True

    def pull_stick(self):
        if not POCKET.exists():
            self.device.root.rename(POCKET)
            if self.random.random() < 0.5:
                self.device.root.mkdir()

    def put_stick_back(self):
        if POCKET.exists():
            POCKET.rename(self.device.root)  # fails if a folder was made anew, and written into

    def step(self):
        chance = self.random.random()
        try:
            if chance < 0.03:
                self.random.choice([self.kill, self.fill_disk, self.pull_stick])()
            elif chance < 0.05:
                self.device.ahead_s, self.confirmed = self.device.ahead_s + 20 * 60, None
            elif chance < 0.2:
                self.full = False
                self.put_stick_back()
            else:
                self.mishap = self.random.choice([self.kill, self.fill_disk, self.pull_stick])
                self.fuse = self.random.randint(1, 7) if chance > 0.85 else 0
                self.press(self.random.randrange(2))
        except Killed:
            self.fuse, self.confirmed = 0, None
            self.device.start(power_cut=self.random.random() < 0.5)
        self.fuse = 0

    def press(self, page):
        if self.random.random() < 0.8:
            self.pages[page] = self.device.status()
        shown, (action,) = self.pages[page], self.random.choices([*ACTIONS], ACTIONS.values())
        code = shown["exam"]
        if action == "resume":
            action = "resume" if shown["question"] else "reopen"
            code = (shown["question"] or shown["ended"] or {}).get("code")
        number = self.random.choice(shown.get("strip") or [{"number": 1}])["number"]
        if action == "discard":
            self.thrown_away.add((code, number))  # she has asked for it, whatever the answer
        view = self.device.show()
        answer = self.device.act(action, exam=code, number=number, phase=self.random.choice([*Phase]))
        self.seen[answer if isinstance(answer, str) else action] += 1
        if isinstance(answer, str):
            return
        if action in ("new", "resume", "reopen"):
            self.confirmed = answer["exam"]
        elif action == "restore":
            self.thrown_away.discard((code, number))
        elif action == "capture":
            assert code == self.confirmed and (code, answer["last"]) not in self.saved
            self.saved[code, answer["last"]] = view.frame.content

    def check(self):
        root = POCKET if POCKET.exists() else self.device.root
        exams = [open_exam(folder) for folder in root.glob("E*") if is_exam(folder)]
        stored = {(exam.folder.name, each.record.number): each for exam in exams for each in exam.captures}
        for key, picture in self.saved.items():
            if key in stored or key not in self.thrown_away:
                assert stored[key].read() == picture and stored[key].mask
        status = self.device.status()
        if status["exam"] and not status["disk"]:  # what was thrown away is still on offer, and the count is true
            assert {key[1] for key in self.saved if key[0] == status["exam"]} <= {c["number"] for c in status["strip"]}
            assert status["captures"] == sum(code == status["exam"] for code, _ in stored)


@pytest.mark.parametrize("seed", range(6, 6 + int(os.environ.get("EDGECERVIX_SEEDS", 4))))
def test_no_saved_capture_is_lost_changed_or_misfiled(segmenter, monkeypatch, seed):
    ward = Ward(segmenter.manifest, seed, monkeypatch)
    for step in range(500):
        ward.step()
        if step % 20 == 19:
            ward.check()
    assert len(ward.saved) > 10 and {"other_exam", "disk_error", "restore", "resume", "reopen"} <= ward.seen.keys()
    assert any("in mid-action" in event for event in ward.seen)
