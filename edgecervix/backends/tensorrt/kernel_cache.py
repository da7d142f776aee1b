"""What TensorRT learns about this GPU, kept between runs: kernel timings, or TensorRT for RTX's compiled kernels."""

from contextlib import suppress
from types import ModuleType
from typing import Any

from edgecervix.backends.tensorrt import library
from edgecervix.core.cache import cache_folder
from edgecervix.core.files import sha256, write_file


class KernelCache:
    """It only saves time, so a file that cannot be read or written is no error."""

    def __init__(self, trt: ModuleType) -> None:
        key = sha256(f"{trt.__name__} {trt.__version__} {library.gpu_name()}".encode())
        self._path, self.stored = cache_folder() / "tensorrt" / f"{key[:16]}.cache", b""
        with suppress(OSError):
            self.stored = self._path.read_bytes()

    def keep(self, cache: Any) -> None:
        if (serialised := cache.serialize()) is not None and (data := bytes(serialised)) != self.stored:
            with suppress(OSError):
                write_file(self._path, data)
