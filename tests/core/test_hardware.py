import platform
import re
from pathlib import Path

import pytest

from edgecervix.core.hardware import cpu_features


@pytest.mark.skipif(platform.system() != "Linux", reason="compares with Linux's own list")
def test_the_cpus_answers_agree_with_the_kernel():
    listed = set(re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[1].split())
    known_to_every_numpy = {"avx2", "avx512f", "avx512_vnni", "asimd", "asimddp"}
    assert listed & known_to_every_numpy <= set(cpu_features()) <= listed
