"""A V4L2 camera, a FAT stick and systemd, on the small install, following docs/deploying.md."""

import json
import shutil

import pytest

from tools.devices.job import mean_dice
from tools.devices.supplies import CHECKOUT
from tools.devices.vm import booted

PAGE = "http://127.0.0.1:8750"
HEALTHY = f"curl -fs {PAGE}/health"
PID = "systemctl show edgecervix --property MainPID --value"
STREAM = "edgecervix stream --engine /opt/edgecervix/engine --display none --frames 3"
CONFIG = 'camera = 0\nsize = "320x180"\nrate = 2\nengine = "/opt/edgecervix/engine"\ncaptures = "/media/stick/exams"\n'


@pytest.fixture(scope="module")
def work(tmp_path_factory, pictures):
    folder = tmp_path_factory.mktemp("vm")
    shutil.copytree(pictures, folder / "pictures")
    for unit in CHECKOUT.glob("tools/*.service"):
        shutil.copy(unit, folder)
    (folder / "edgecervix.toml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="module")
def vm(work):
    with booted(work) as machine:
        machine.run("edgecervix build-engine --precision int8 --out /opt/edgecervix/engine")
        yield machine


@pytest.fixture(scope="module")
def service(vm):
    vm.run("groupadd --force --system render; useradd --system edgecervix")
    vm.run("cp edgecervix.toml /etc; cp *.service /etc/systemd/system")
    vm.run("mount -o uid=$(id -u edgecervix),umask=077 /dev/vda /media/stick")
    vm.run("v4l2-ctl --set-ctrl horizontal_movement=6")  # a still test pattern counts as a frozen camera
    vm.run("systemctl enable --now edgecervix edgecervix-watchdog")
    vm.wait_until(HEALTHY)
    return vm


def test_its_engine_is_as_good_as_the_native_one(vm, work, as_good_as_native):
    vm.run("edgecervix evaluate pictures --engine /opt/edgecervix/engine --json scores.json")
    as_good_as_native(mean_dice(work / "scores.json"))


def test_doctor_lists_the_camera_and_its_inputs(vm):
    print(said := vm.run("edgecervix doctor"))
    (camera,) = (line for line in said.splitlines() if "/dev/" in line)
    assert "vivid" in camera and "S-Video" in camera


def test_stream_reads_the_webcam(vm):
    said = vm.run(f"{STREAM} --camera 0")
    assert "1920×1080" in said and "3 frames" in said


def test_stream_gives_a_capture_cards_picture_square_pixels(vm, work):
    (work / "card.toml").write_text("camera = 0\ninput = 1\n")
    print(said := vm.run(f"{STREAM} --config card.toml; v4l2-ctl --set-input 0"))
    assert "720×576" in said and "Frames are 787×576" in said


def test_the_service_captures_onto_the_stick(service):
    def act(action, exam):
        body = json.dumps({"exam": exam})
        return json.loads(service.run(f"curl -sS --fail-with-body --json '{body}' {PAGE}/exam/{action}"))

    exam = act("new", None)["exam"]
    service.wait_until(HEALTHY)
    act("capture", exam)
    # This camera has no MJPEG, so its picture is stored as a PNG.
    names = f"images/{exam}-001.png", f"masks/{exam}-001.png", f"records/{exam}-001.json"
    stored = service.run("find /media/stick/exams -size +0")
    assert all(name in stored for name in names)
    assert "/media/stick vfat " in service.run("cat /proc/mounts")


@pytest.mark.parametrize("signal", ["KILL", "STOP"], ids=["crash", "hang"])
def test_the_service_comes_back_after(service, signal):
    service.wait_until("journalctl --unit edgecervix-watchdog --grep Healthy")
    before = service.run(PID).strip()
    service.run(f"kill -s {signal} {before}")
    service.wait_until(f'[ "$({PID})" != {before} ] && {HEALTHY}')
    assert ("Unhealthy" in service.run("journalctl --unit edgecervix-watchdog")) == (signal == "STOP")
