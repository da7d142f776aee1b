"""A virtual PC without AVX: Debian's kernel and systemd, a V4L2 camera (the vivid driver), and a FAT stick."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.devices.job import PATIENCE_S
from tools.devices.supplies import call, debian_root, install_on_host, kept, python_version, site_packages, unpack

_PACKAGES = "python3 libstdc++6 systemd udev dash coreutils util-linux mount passwd curl v4l-utils"
_MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p overlay vivid vfat nls_cp437 nls_ascii"
_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 systemd.journald.forward_to_console=1"

# Mounts the root with a writable layer in memory, and starts systemd with a shell on the second serial port.
_INIT = r"""#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
for m in /modules/*; do
  # vivid's inputs are a webcam, S-Video and HDMI.
  case $m in *vivid*) insmod $m n_devs=1 node_types=0x1 num_inputs=3 input_types=0x38;; *) insmod $m;; esac
done
share() { mkdir -p $2; mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,$3 $1 $2; }
share root /lower ro,cache=loose
mkdir /layer /new; mount -t tmpfs layer /layer; mkdir /layer/upper /layer/work
mount -t overlay -o lowerdir=/lower,upperdir=/layer/upper,workdir=/layer/work root /new
share site /new/opt/edgecervix/site ro,cache=loose
share work /new/work rw
cd /new
mkdir -p proc sys dev run tmp media/stick opt/edgecervix/bin usr/lib/python3/dist-packages; chmod 1777 tmp
echo /opt/edgecervix/site > usr/lib/python3/dist-packages/edgecervix.pth
printf '#!/bin/sh\nexec python3 -m edgecervix "$@"\n' > opt/edgecervix/bin/edgecervix; chmod +x opt/edgecervix/bin/*
cp /shell.service etc/systemd/system/
ln -s /dev/null etc/systemd/system/systemd-firstboot.service
exec switch_root /new /lib/systemd/systemd --unit=shell.service
"""
_SHELL = r"""[Service]
Environment=PATH=/opt/edgecervix/bin:/usr/bin:/usr/sbin HOME=/tmp
WorkingDirectory=/work
StandardInput=tty
TTYPath=/dev/ttyS1
ExecStart=/bin/sh -c 'stty raw -echo; status=0; while echo "@@ $$status"; read -r line; do \
    sh -c "$$line" </dev/null >/tmp/said 2>&1; status=$$?; cat /tmp/said; done'
"""


class Vm:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def run(self, line: str) -> str:
        """A line of shell as root, in the folder that is shared with the host. It must succeed."""
        print(f"timeout {PATIENCE_S} sh -ec {shlex.quote(line)}", file=self._process.stdin, flush=True)
        return self.answer()

    def wait_until(self, condition: str) -> None:
        self.run(f"until {condition}; do sleep 5; done")

    def answer(self) -> str:
        output = ""
        for line in self._process.stdout:
            output += line
            if ended := re.search(r"@@ (\d+)$", output):
                assert ended[1] == "0", output
                return output[: ended.start()]
        raise AssertionError(f"The virtual machine has stopped; see console.log.\n{output}")


@contextmanager
def booted(work: Path) -> Iterator[Vm]:
    """With the small install of docs/deploying.md. It has no network, and sees no other folder of the host."""
    install_on_host("qemu-system-x86", "busybox-static", "cpio", "kmod", "dosfstools")
    root = debian_root("vm-root", "amd64", *_PACKAGES.split())
    site = site_packages("x86_64-manylinux_2_36", python_version(root), small=True)
    boot = kept("vm-boot", (_MODULES, _INIT, _SHELL), _make_boot_files)
    call("/usr/sbin/mkfs.vfat", "-F32", "-C", work / "stick.img", 400_000)
    line = ["qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "2G", "-nodefaults", "-display", "none"]
    line += ["-icount", "shift=2"]  # its clock counts instructions, so a busy host does not make its camera stall
    line += ["-no-reboot", "-serial", f"file:{work}/console.log", "-serial", "stdio"]
    line += ["-kernel", boot / "vmlinuz", "-initrd", boot / "initrd", "-append", _KERNEL_OPTIONS]
    line += ["-drive", f"file={work}/stick.img,format=raw,if=virtio"]
    for tag, folder in {"root": root, "site": site, "work": work}.items():
        readonly = "off" if folder is work else "on"
        line += ["-virtfs", f"local,path={folder},mount_tag={tag},security_model=none,readonly={readonly}"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, errors="replace") as process:
        try:
            (vm := Vm(process)).answer()
            yield vm
        finally:
            process.kill()


def _make_boot_files(boot: Path) -> None:
    kernel, initrd = kept("vm-kernel", "amd64", _fetch_kernel), boot / "files"
    shutil.copyfile(next(kernel.glob("boot/vmlinuz-*")), boot / "vmlinuz")
    version = next(kernel.glob("lib/modules/*")).name
    needed = call("/usr/sbin/modprobe", "-d", kernel, "-S", version, "-a", "--show-depends", *_MODULES.split())
    for folder in ("bin", "modules"):
        (initrd / folder).mkdir(parents=True)
    for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", needed, re.MULTILINE))):
        shutil.copyfile(module, initrd / "modules" / f"{number:02}-{Path(module).name}")
    shutil.copy("/bin/busybox", initrd / "bin")
    (initrd / "shell.service").write_text(_SHELL)
    (initrd / "init").write_text(_INIT)
    (initrd / "init").chmod(0o755)
    call("sh", "-c", "find . | cpio -o -H newc > ../initrd", cwd=initrd)


def _fetch_kernel(kernel: Path) -> None:
    package = re.search(r"Depends: (linux-image\S+)", call("apt-cache", "depends", "linux-image-amd64"))[1]
    call("apt-get", "download", package, cwd=kernel)
    unpack(next(kernel.glob("*.deb")), kernel)
    call("/usr/sbin/depmod", "-b", kernel, next(kernel.glob("lib/modules/*")).name)
