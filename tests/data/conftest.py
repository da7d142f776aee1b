import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """What tools/fixtures/exports.py had Datumaro 1.13 and label-studio-sdk 2.1 write."""
    folder = tmp_path_factory.mktemp("exports")
    with tarfile.open(Path(__file__).with_name("written") / "exports.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
