import io
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow
from pydicom import dcmread
from pydicom.encaps import generate_frames
from pydicom.uid import ExplicitVRLittleEndian, JPEGBaseline8Bit

from edgecervix.data.phantom import phantom
from edgecervix.imaging.images import encode_png
from edgecervix.imaging.png import encode_mask
from tests.support.device import Device
from tests.support.exports import RELEASED_EXAM, contents, run, write_exam

PIXELS, MASK = phantom(1, (161, 121))
RGB = PIXELS[..., ::-1]


def saved(pixels=RGB, mode="RGB", orientation=1, **options):
    (exif := Pillow.Exif())[0x0112] = orientation
    Pillow.fromarray(pixels).convert(mode).save(out := io.BytesIO(), "JPEG", quality=95, exif=exif, **options)
    return ".jpg", out.getvalue()


@pytest.fixture
def export(cli):
    def run_it(exam, *options, out="out", patient="P-1"):
        ran = cli("export-exam", exam, "--out", out, "--dicom", "--patient-id", patient, *options)
        assert ran.status == 0, ran.err
        return sorted(Path(out).rglob("*.dcm"))

    return run_it


def assert_valid(files):
    for file in files:
        assert "Error" not in (report := run("dciodvfy", file)), report


def as_dcmtk_reads(file):
    run("dcmj2pnm", "--write-raw-pnm", file, "seen.pnm")
    return np.asarray(Pillow.open("seen.pnm").convert("RGB")).astype(int)


@pytest.mark.parametrize(
    ("picture", "syntax"),
    [
        pytest.param(saved(subsampling="4:2:0"), JPEGBaseline8Bit, id="420"),
        pytest.param(saved(subsampling="4:2:2"), JPEGBaseline8Bit, id="422"),
        pytest.param(saved(subsampling="4:4:4"), JPEGBaseline8Bit, id="444"),
        pytest.param(saved(mode="L"), JPEGBaseline8Bit, id="grey"),
        pytest.param(saved(progressive=True), ExplicitVRLittleEndian, id="progressive"),
        pytest.param(saved(keep_rgb=True), ExplicitVRLittleEndian, id="rgb"),
        pytest.param(saved(np.rot90(RGB), orientation=6), ExplicitVRLittleEndian, id="turned"),
        pytest.param((".png", encode_png(PIXELS)), ExplicitVRLittleEndian, id="png"),
    ],
)
def test_other_programs_find_no_error_and_the_same_upright_pixels(export, picture, syntax):
    image, outline = files = export(write_exam("exam", [{"picture": picture}]))
    assert_valid(files)
    assert (dataset := dcmread(image)).file_meta.TransferSyntaxUID == syntax
    expected = cv2.imdecode(np.frombuffer(picture[1], np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    difference = np.abs(as_dcmtk_reads(image) - expected)
    if syntax == JPEGBaseline8Bit:
        assert next(generate_frames(dataset.PixelData)).rstrip(b"\0") == picture[1]
        assert difference.max() <= 2  # decoders round differently
    else:
        assert not difference.any()
    assert np.array_equal(as_dcmtk_reads(outline)[..., 0] > 0, MASK)
    source = dcmread(outline).ReferencedSeriesSequence[0].ReferencedInstanceSequence[0]
    assert source.ReferencedSOPInstanceUID == dataset.SOPInstanceUID


def test_only_the_models_own_outline_is_automatic(export):
    nothing = np.zeros_like(MASK)
    exam = write_exam("exam", [{}, {}, {"mask": nothing}, {"mask": nothing}, {"mask": None}])
    before = {file.name: dcmread(file).SOPInstanceUID for file in export(exam)}
    for number in (2, 3):
        (exam / f"masks/E0001-00{number}.png").write_bytes(encode_mask(MASK))
    Pillow.open(first := exam / "masks/E0001-001.png").convert("RGB").save(first)  # saved again, but not edited
    assert_valid(files := export(exam))
    outlines = [dcmread(file) for file in files if "outline" in file.name]
    segments = [outline.SegmentSequence[0] for outline in outlines]
    assert [(s.SegmentAlgorithmType, s.get("SegmentAlgorithmName")) for s in segments] == [
        ("AUTOMATIC", "clinic"),
        ("SEMIAUTOMATIC", "clinic"),
        ("MANUAL", None),
    ]
    assert [outline.SOPInstanceUID in before.values() for outline in outlines] == [True, False, False]
    assert len(files) == 5 + 3


@pytest.mark.parametrize("name", ["山田^花子=やまだ^はなこ", "فاطمة^الزهراء", "Nguyễn Thị Hồng"])
def test_the_patient_is_in_every_file_in_any_script_and_never_in_the_exam(export, name):
    before = contents(exam := write_exam("exam"))
    assert_valid(files := export(exam, "--patient-name", name, "--accession", "№7", patient=" \u200eЖ/12 "))
    for file in files:
        assert ((d := dcmread(file)).PatientID, d.PatientName, d.AccessionNumber) == ("Ж/12", name, "№7")
        assert (d.StudyDate, d.StudyTime, d.TimezoneOffsetFromUTC) == ("20260304", "093000", "+0300")
        assert name in run("dcmdump", "+L", file) and file.stat().st_mode & 0o077 == 0
    assert contents(exam) == before


def uids(files):
    return {e.value for file in files for e in dcmread(file).iterall() if e.VR == "UI" and "InstanceUID" in e.keyword}


@pytest.mark.parametrize("version", [1, 2])
def test_uids_follow_the_exam_and_the_patient_alone(export, version):
    if version == 1:
        ours, theirs = (Path(shutil.copytree(RELEASED_EXAM, f"{device}/E0001")) for device in "ab")
        record = json.loads((theirs / "exam.json").read_text())
        (theirs / "exam.json").write_text(json.dumps(record | {"started": "2027-01-04T22:28:34+00:00"}))
    else:
        ours, theirs = write_exam("a/E0001"), write_exam("b/E0001")
    assert_valid(first := export(ours, out="first"))
    assert len(uids(first)) == 5  # the study, two series and two objects
    export(shutil.copytree(ours, "renamed"), out="again")
    assert contents("again") == contents("first")
    assert uids(export(ours, "--patient-name", "Ann", out="named")) == uids(first)
    assert not uids(first) & uids(export(ours, patient="P-2", out="other-patient"))
    assert not uids(first) & uids(export(theirs, out="other-device"))
    export(theirs, out="first")
    assert len(export(ours, patient="P-2", out="first")) == 6  # side by side, with none overwritten


@pytest.mark.parametrize(("source", "kind"), [("", "AUTOMATIC"), ("human", "SEMIAUTOMATIC")])
def test_a_version_1_mask_is_automatic_unless_it_is_known_to_be_a_persons(export, source, kind):
    exam = Path(shutil.copytree(RELEASED_EXAM, "E0001"))
    (exam / "metadata.csv").write_text(f"file,source\nimages/E0001-001.jpg,{source}\n")
    assert dcmread(export(exam)[1]).SegmentSequence[0].SegmentAlgorithmType == kind


def test_an_exam_as_the_live_page_stores_it_exports_without_what_was_discarded(export, segmenter):
    device = Device(segmenter.manifest)
    for action in ("new", "acid"):
        device.act(action)
    device.capture(), device.capture(rotation=90), device.capture(outlined=False), device.capture()
    device.act("discard", number=4)
    (exam,) = device.root.glob("E*")
    assert_valid(files := export(exam, "--pdf"))
    first, outline, turned, *others = map(dcmread, files)
    assert len(others) == 2 and "after acid" in first.ImageComments
    assert (first.Rows, turned.Rows) == (240, 320) and first.file_meta.TransferSyntaxUID == JPEGBaseline8Bit
    segment = outline.SegmentSequence[0]
    assert (segment.SegmentAlgorithmType, segment.SegmentAlgorithmName) == ("AUTOMATIC", "starter")
    assert "research" in segment.SegmentDescription


def test_a_removed_capture_leaves_the_export_too(export):
    exam = write_exam("exam", [{}, {}])
    assert len(export(exam)) == 4
    (exam / "images/E0001-002.jpg").unlink()
    assert [file.name for file in export(exam)] == ["001-image.dcm", "001-outline.dcm"]


def test_one_patients_id_goes_on_several_exams_only_when_asked(cli, export):
    exams = write_exam("one"), write_exam("two")
    ran = cli("export-exam", *exams, "--out", "out", "--pdf", "--patient-name", "Ann")
    assert ran.status == 2 and "--same-patient" in ran.err and not Path("out").exists()
    assert len({dcmread(file).StudyInstanceUID for file in export(*exams, "--same-patient")}) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "out"], "--pdf, --dicom"),
        (["--out", "out", "--dicom"], "--patient-id"),
        (["--out", "out", "--dicom", "--patient-id", " "], "--patient-id"),
        (["--out", "out", "--dicom", "--patient-id", "a\\b"], "backslash"),
        (["--out", "out", "--dicom", "--patient-id", "1", "--accession", "1" * 17], "allows 16"),
        (["--out", "out", "--pdf", "--patient-name", "Ann\nLee"], "one line"),
        (["--out", "exam/export", "--pdf"], "is in the exam"),
        (["--out", "out", "--patient-id", "1", "--send", "127.0.0.1:104"], "AE@HOST:PORT"),
        ([".", "--out", "out", "--pdf"], "not an exam"),
    ],
)
def test_wrong_usage_writes_nothing(cli, arguments, message):
    write_exam("exam")
    before = contents(".")
    ran = cli("export-exam", "exam", *arguments)
    assert ran.status == 2 and message in ran.err and contents(".") == before


@pytest.mark.parametrize("file", ["images/E0001-002.jpg", "masks/E0001-002.png", "records/E0001-002.json"])
def test_a_damaged_capture_is_named_and_no_part_of_the_exam_is_exported(cli, file):
    damaged = write_exam("exam", [{}, {}]) / file
    damaged.write_bytes(damaged.read_bytes()[:200])
    ran = cli("export-exam", "exam", "--out", "out", "--dicom", "--patient-id", "1")
    assert ran.status == 2 and file in ran.err and not contents("out")
