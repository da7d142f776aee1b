import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from pydicom import Dataset, dcmread
from pydicom.uid import JPEGBaseline8Bit, SegmentationStorage, VLPhotographicImageStorage
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, evt

from tests.support.cameras import wait_for
from tests.support.exports import program, write_exam


@pytest.fixture
def send(cli):
    exam = write_exam("exam", [{}, {}])

    def run_it(port, *options):
        patient = "--patient-id", "P-1", "--patient-name", "王^芳"
        ran = cli("export-exam", exam, "--out", "out", *patient, "--send", f"PACS@127.0.0.1:{port}", *options)
        assert len(list(Path("out").rglob("*.dcm"))) == 4 and "Traceback" not in ran.err
        return ran

    return run_it


@contextmanager
def storescp(*options):
    """DCMTK's own server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    Path("pacs").mkdir(exist_ok=True)
    server = subprocess.Popen([program("storescp"), "-od", "pacs", *options, str(port)])

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening)
        yield port
    finally:
        server.kill()
        server.wait()


@contextmanager
def scripted(on_store, classes=(VLPhotographicImageStorage, SegmentationStorage), callers=()):
    """For the answers that storescp cannot be made to give."""
    receiver = AE("PACS")
    receiver.require_calling_aet = list(callers)
    for sop_class in classes:
        receiver.add_supported_context(sop_class, ALL_TRANSFER_SYNTAXES)
    server = receiver.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, on_store)])
    try:
        yield server.server_address[1]
    finally:
        receiver.shutdown()


@pytest.mark.parametrize(("option", "keeps_jpeg"), [("+xa", True), ("+x=", False), ("+xi", False)])
def test_a_real_server_stores_the_same_objects_whichever_syntax_it_takes(send, option, keeps_jpeg):
    with storescp(option) as port:
        ran = send(port)
    assert ran.status == 0 and "accepted 4 of 4" in ran.out and ("sent decoded" in ran.out) != keeps_jpeg
    stored = {(dataset := dcmread(file)).SOPInstanceUID: dataset for file in Path("pacs").iterdir()}
    assert sum(d.file_meta.TransferSyntaxUID == JPEGBaseline8Bit for d in stored.values()) == 2 * keeps_jpeg
    for file in Path("out").rglob("*.dcm"):
        theirs = stored[(ours := dcmread(file)).SOPInstanceUID]
        assert theirs.PatientName == "王^芳" and np.array_equal(theirs.pixel_array, ours.pixel_array)
        assert f"accepted {file.relative_to('out')}" in ran.out


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--refuse", "refused the connection"),
        ("--abort-during", "accepted 0 of 4"),
        ("--abort-after", "accepted 0 of 4"),
    ],
)
def test_a_refusing_or_aborting_server_is_an_error_and_a_later_try_succeeds(send, option, message):
    with storescp("+xa", option) as port:
        ran = send(port)
    assert ran.status == 1 and message in ran.err and "again" in ran.err and "  accepted" not in ran.out
    with storescp("+xa") as port:
        assert send(port).status == 0


@pytest.mark.parametrize(("listens", "message"), [(False, "cannot be reached"), (True, "gave no DICOM answer")])
def test_an_absent_or_silent_server_is_named(send, listens, message):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        ran = send(server.getsockname()[1], "--timeout", "1")
    assert ran.status == 1 and message in ran.err and "Nothing was sent" in ran.err


def test_a_server_that_dies_midway_has_accepted_only_what_it_confirmed(send):
    def on_store(event):
        if event.dataset.InstanceNumber == 2:
            event.assoc.dul.socket.socket.shutdown(socket.SHUT_RDWR)
        return 0

    with scripted(on_store) as port:
        ran = send(port)
    assert ran.status == 1 and "accepted 2 of 4" in ran.err
    assert [line.split()[0] for line in ran.out.splitlines()[1:]] == ["accepted"] * 2 + ["FAILED"] * 2


def test_each_file_has_its_own_answer(send):
    (full := Dataset()).Status, full.ErrorComment = 0xA700, "disk full"
    answers = iter([0, 0xB000, full, 0])
    with scripted(lambda _: next(answers)) as port:
        ran = send(port)
    assert ran.status == 1 and "accepted 3 of 4" in ran.err
    assert "0xB000" in (lines := ran.out.splitlines())[2] and "FAILED" in lines[3] and "disk full" in lines[3]


def test_a_server_without_segmentations_gets_the_images_from_a_caller_that_it_knows(send):
    with scripted(lambda _: 0, [VLPhotographicImageStorage], ["ROOM2"]) as port:
        assert "calling ae title not recognised" in send(port).err
        ran = send(port, "--calling-ae", "ROOM2")
    assert ran.status == 1 and "accepted 2 of 4" in ran.err and "takes no Segmentation" in ran.out
