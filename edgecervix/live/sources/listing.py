"""The cameras that are plugged in, on Linux."""

from pathlib import Path

from edgecervix.live.sources.v4l2 import open_node

# A Pi's image processors hand out frames like a camera, but only those that they are given.
_PROCESSORS = "bcm2835-isp", "pispbe"
# These give a sensor's raw values, which the board's own program turns into a picture.
_RIBBON = {"unicam": "rpicam-vid", "rp1-cfe": "rpicam-vid", "tegra-video": "GStreamer"}


def list_cameras(devices: Path = Path("/dev"), system: Path = Path("/sys/class/video4linux")) -> list[str]:
    """A line for each, by the path that stays the same after a restart where it has one."""
    stable = {link.resolve(): link for link in devices.glob("v4l/by-id/*")}
    found = []
    for entry in sorted(system.glob("video*"), key=lambda entry: (len(entry.name), entry.name)):
        device = devices / entry.name
        path = stable.get(device.resolve(), device)
        with open_node(device) as node:
            about, inputs = node.capabilities(), node.inputs()
        if about is None:
            # Codecs are built into the board, and a USB camera's further nodes carry metadata.
            if (entry / "device/subsystem").resolve().name in ("usb", "pci") and _read(entry / "index") == "0":
                found.append(f"{path} ({_read(entry / 'name')}; not yours to read: sudo usermod -aG video $USER)")
        elif not about.captures or about.driver in _PROCESSORS:
            continue
        elif program := _RIBBON.get(about.driver):
            found.append(f"a ribbon camera: pipe it in from {program}, with --camera -")
        elif not about.needs_a_pipeline:
            found.append(f"{path} ({about.card}{f'; inputs: {numbered(inputs)}' if len(inputs) > 1 else ''})")
    return list(dict.fromkeys(found))


def numbered(inputs: list[str]) -> str:
    return ", ".join(f"{index} {name}" for index, name in enumerate(inputs))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:  # it was unplugged meanwhile
        return ""
