from edgecervix.core.files import write_file
from edgecervix.doctor import cameras


def test_doctor_lists_cameras_by_their_stable_path(cli, tmp_path):
    for number in (0, 1):
        (
            write_file(tmp_path / f"sys/video{number}/index", f"{number}\n"),
            write_file(tmp_path / f"sys/video{number}/name", "Scope\n"),
        )
    write_file(tmp_path / "dev/video0", "")
    (tmp_path / "dev/v4l/by-id").mkdir(parents=True)
    (tmp_path / "dev/v4l/by-id/usb-Scope").symlink_to("../../video0")
    assert cameras(tmp_path / "dev", tmp_path / "sys") == [f"{tmp_path}/dev/v4l/by-id/usb-Scope (Scope)"]
    ran = cli("doctor")
    assert ran.status == 0 and all(word in ran.out for word in ("GPU", "CPU features", "ONNX Runtime", "camera"))
