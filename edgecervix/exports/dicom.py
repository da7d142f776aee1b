"""An exam as one DICOM study: a VL Photographic image for each capture, and a Segmentation for each outline."""

import io
import json
import struct
import uuid
import warnings
from collections.abc import Iterator
from datetime import datetime

import cv2
import simplejpeg
from highdicom import AlgorithmIdentificationSequence
from highdicom.seg import Segmentation, SegmentDescription
from pydicom import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, JPEGBaseline8Bit, VLPhotographicImageStorage

from edgecervix.core.identity import software_version
from edgecervix.exports.patient import Patient
from edgecervix.exports.stills import DISCLAIMER, CheckedExam, Outline, Still
from edgecervix.formats.provenance import mask_digest
from edgecervix.imaging.images import read_header, read_image

# Every UID that was ever exported follows from this and from the words in `_uid`'s calls. Change neither.
_NAMESPACE = uuid.UUID("6d1c52be-9f0b-4f0e-a5c1-3b7e04d8a911")
_CERVIX = Code("71252005", "SCT", "Cervix")
_ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_JPEG_COLOURS = {"YCbCr": (3, "YBR_FULL_422"), "Gray": (1, "MONOCHROME2")}
_ALGORITHM_TYPES = {"automatic": "AUTOMATIC", "corrected": "SEMIAUTOMATIC", "drawn": "MANUAL"}
_FIRST_SEGMENTATION_SERIES = 1000


def dicom_files(exam: CheckedExam, patient: Patient) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, an image before its Segmentation."""
    for still in exam.stills:
        image = _image(exam, still, patient)
        yield f"{still.number:03d}-image.dcm", _encoded(image)
        if outline := still.outline():
            yield f"{still.number:03d}-outline.dcm", _encoded(_segmentation(exam, still, outline, image))


def _uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(_NAMESPACE, json.dumps(parts)).int}"


def _image(exam: CheckedExam, still: Still, patient: Patient) -> Dataset:
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.SpecificCharacterSet = "ISO_IR 192"
    image.PatientID, image.PatientName, image.AccessionNumber = patient.id, patient.name, patient.accession
    image.PatientBirthDate = image.PatientSex = image.ReferringPhysicianName = image.PatientOrientation = ""
    image.StudyInstanceUID = study = _uid("study", str(exam.uid), patient.id)
    image.StudyID, image.StudyDescription = exam.name[:16], "Cervix examination"
    image.StudyDate, image.StudyTime = _date_and_time(exam.started)
    image.TimezoneOffsetFromUTC = f"{exam.started:%z}"[:5]
    image.Modality, image.BodyPartExamined = "XC", "CERVIX"
    image.SeriesInstanceUID, image.SeriesNumber = _uid("images", study), 1
    image.SeriesDescription = "Cervix pictures"
    image.Manufacturer = image.ManufacturerModelName = "edgecervix"
    image.SoftwareVersions = software_version()
    image.DeviceSerialNumber = _long_string(exam.record.device_id or "unknown")
    image.SOPClassUID = VLPhotographicImageStorage
    image.SOPInstanceUID = _uid("image", study, still.number, still.record.image_sha256)
    image.InstanceNumber, image.ImageType = still.number, ["ORIGINAL", "PRIMARY"]
    image.ContentDate, image.ContentTime = _date_and_time(still.taken.astimezone(exam.started.tzinfo))
    image.ImageComments = "; ".join(filter(None, [still.phase_name, still.since_acid, still.not_live]))
    image.AcquisitionContextSequence = []
    _add_pixels(image, still)
    return image


def _add_pixels(image: Dataset, still: Still) -> None:
    data, header = still.read(), read_header(still.image)
    is_jpeg = data.startswith(b"\xff\xd8")
    # DICOM has no tag that turns a picture, and one shown sideways would put a lesion at the wrong o'clock.
    if is_jpeg and header.orientation == 1 and (colours := _baseline_colours(data)):
        image.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
        image.add_new("PixelData", "OB", encapsulate([data]))
    else:
        image.file_meta.TransferSyntaxUID, colours = ExplicitVRLittleEndian, (3, "RGB")
        image.add_new("PixelData", "OB", cv2.cvtColor(read_image(still.image), cv2.COLOR_BGR2RGB).tobytes())
    image.SamplesPerPixel, image.PhotometricInterpretation = colours
    if image.SamplesPerPixel > 1:
        image.PlanarConfiguration = 0
    image.Columns, image.Rows = header.size_wh
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 8, 8, 7, 0
    # A PNG is lossless, but the stream or the file that its frame came from may not have been.
    image.LossyImageCompression = "01" if is_jpeg else ""
    if is_jpeg:
        image.LossyImageCompressionMethod = "ISO_10918_1"
        image.LossyImageCompressionRatio = f"{image.Rows * image.Columns * image.SamplesPerPixel / len(data):.2f}"


def _baseline_colours(jpeg: bytes) -> tuple[int, str] | None:
    """Samples per pixel and photometric interpretation, if DICOM's JPEG Baseline syntax can hold this JPEG."""
    height, width, space, _ = simplejpeg.decode_jpeg_header(jpeg, strict=False)
    if (colours := _JPEG_COLOURS.get(space)) is None:
        return None
    baseline_frame = b"\xff\xc0" + struct.pack(">HBHHB", 8 + 3 * colours[0], 8, height, width, colours[0])
    return colours if baseline_frame in jpeg else None


def _segmentation(exam: CheckedExam, still: Still, outline: Outline, image: Dataset) -> Dataset:
    name, checksum = _long_string(still.record.model), still.record.model_sha256[:12]
    by_model = outline.origin != "drawn"
    segment = SegmentDescription(
        1,
        "Cervix",
        _ANATOMICAL_STRUCTURE,
        _CERVIX,
        _ALGORITHM_TYPES[outline.origin],
        AlgorithmIdentificationSequence(name, _ARTIFICIAL_INTELLIGENCE, checksum) if by_model else None,
    )
    if by_model:
        segment.SegmentDescription = f"{DISCLAIMER} Terms of the model: {still.terms}"[:1024]
    # A corrected outline is a new object, since a PACS keeps the first of two that share a UID.
    instance = _uid("outline", image.SOPInstanceUID, mask_digest(outline.mask))
    date, time = _date_and_time(still.taken.astimezone(exam.started.tzinfo))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*only a single component", UserWarning)  # many people have one name
        segmentation = Segmentation(
            [image],
            outline.mask[None],
            "BINARY",
            [segment],
            series_instance_uid=_uid("outlines", instance),
            series_number=_FIRST_SEGMENTATION_SERIES + still.number,
            sop_instance_uid=instance,
            instance_number=1,
            manufacturer=image.Manufacturer,
            manufacturer_model_name=image.ManufacturerModelName,
            software_versions=image.SoftwareVersions,
            device_serial_number=image.DeviceSerialNumber,
            content_label="CERVIX",
            content_description="Outline of the cervix. It diagnoses nothing.",
            series_description=f"Cervix outline {still.number}, {outline.origin}",
            content_date=date,
            content_time=time,
        )
    # highdicom makes up these UIDs and times afresh, and the same export must give the same file.
    for item in (*segmentation.DimensionOrganizationSequence, *segmentation.DimensionIndexSequence):
        item.DimensionOrganizationUID = _uid("dimensions", instance)
    del segmentation.InstanceCreationDate, segmentation.InstanceCreationTime, segmentation.ContributingEquipmentSequence
    segmentation.PatientOrientation, segmentation.LossyImageCompression = "", image.LossyImageCompression or "00"
    segmentation.TimezoneOffsetFromUTC = image.TimezoneOffsetFromUTC
    return segmentation


def _date_and_time(moment: datetime) -> tuple[str, str]:
    return f"{moment:%Y%m%d}", f"{moment:%H%M%S}"


def _long_string(text: str) -> str:
    """What DICOM's LO can hold of a name that is ours to shorten."""
    plain = "".join(letter if letter.isprintable() and letter != "\\" else "_" for letter in text)
    return plain.encode()[:64].decode(errors="ignore")


def _encoded(dataset: Dataset) -> bytes:
    dataset.save_as(out := io.BytesIO(), enforce_file_format=True)
    return out.getvalue()
