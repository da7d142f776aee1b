"""Storing DICOM files on a PACS. The files are on disk first, so a failure here loses nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.uid import (
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    JPEGBaseline8Bit,
    SegmentationStorage,
    VLPhotographicImageStorage,
)
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from edgecervix.core.errors import EdgeCervixError, InputError

_ADDRESS = re.compile(r"(?P<title>.+)@(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})")
_TITLE = re.compile(r"[ -\[\]-~]{1,16}")
_UNCOMPRESSED = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]


@dataclass(frozen=True)
class Pacs:
    title: str
    host: str
    port: int
    calling: str  # the AE title by which the PACS knows this device
    timeout_s: float

    @classmethod
    def parse(cls, address: str, calling: str, timeout_s: float) -> "Pacs":
        match = _ADDRESS.fullmatch(address.strip())
        if not match or not 0 < int(match["port"]) < 65536:
            raise InputError(f"--send {address} is not AE@HOST:PORT. Write it as in ORTHANC@192.168.1.20:4242.")
        titles = match["title"].strip(), calling.strip()
        for title in titles:
            if not _TITLE.fullmatch(title):
                raise InputError(f"'{title}' is no AE title. Use 1 to 16 ASCII characters, and no backslash.")
        return cls(titles[0], match["host"] or match["ipv6"], int(match["port"]), titles[1], timeout_s)

    def __str__(self) -> str:
        return f"{self.title}@{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True)
class Receipt:
    file: Path
    accepted: bool
    remark: str = ""


def send(files: Sequence[Path], pacs: Pacs) -> Iterator[Receipt]:
    """One receipt for each file. Raises EdgeCervixError, saying why, if no association is made."""
    association = _associate(pacs)
    try:
        for file in files:
            yield Receipt(file, *_store(association, dcmread(file), pacs))
    finally:
        association.release()


def _associate(pacs: Pacs) -> Association:
    sender = AE(pacs.calling)
    sender.connection_timeout = sender.acse_timeout = sender.dimse_timeout = sender.network_timeout = pacs.timeout_s
    sender.add_requested_context(VLPhotographicImageStorage, JPEGBaseline8Bit)
    sender.add_requested_context(VLPhotographicImageStorage, _UNCOMPRESSED)
    sender.add_requested_context(SegmentationStorage, _UNCOMPRESSED)
    opened = []

    def on_open(event: evt.Event) -> None:
        # pynetdicom times its waits for an answer, but would write for ever to a server that has stopped reading.
        event.assoc.dul.socket.socket.settimeout(pacs.timeout_s)  # type: ignore[union-attr]
        opened.append(True)

    check = "Check the address and the network, and that the PACS is running."
    try:
        association = sender.associate(
            pacs.host, pacs.port, ae_title=pacs.title, evt_handlers=[(evt.EVT_CONN_OPEN, on_open)]
        )
    except (OSError, UnicodeError) as error:
        raise EdgeCervixError(f"{pacs} cannot be reached: {error}. {check}") from error
    if association.is_established:
        return association
    if association.is_rejected:
        reason = association.acceptor.primitive.reason_str.lower()  # type: ignore[union-attr]
        raise EdgeCervixError(
            f"{pacs} refused the connection: {reason}.\n"
            f"Check its AE title, and ask its administrator to allow {pacs.calling}, or use --calling-ae."
        )
    if association.rejected_contexts:
        raise EdgeCervixError(f"{pacs} takes no VL Photographic images. Ask its administrator to allow them.")
    cause = "gave no DICOM answer" if opened else "cannot be reached"
    raise EdgeCervixError(f"{pacs} {cause}. {check}")


def _store(association: Association, dataset: Dataset, pacs: Pacs) -> tuple[bool, str]:
    lost = False, "not sent, since the connection was lost"
    if not association.is_established:
        return lost
    agreed = {c.transfer_syntax[0] for c in association.accepted_contexts if c.abstract_syntax == dataset.SOPClassUID}
    remarks = []
    if not (dataset.file_meta.TransferSyntaxUID == JPEGBaseline8Bit and JPEGBaseline8Bit in agreed):
        if agreed.isdisjoint(_UNCOMPRESSED):
            return False, f"the server takes no {'uncompressed ' if agreed else ''}{dataset.SOPClassUID.name}"
        if dataset.file_meta.TransferSyntaxUID.is_compressed:
            dataset.decompress(generate_instance_uid=False)
            remarks.append("sent decoded, since the server takes no JPEG")
    try:
        answer = association.send_c_store(dataset)
    except RuntimeError:  # it was lost just now
        return lost
    if "Status" not in answer:
        return False, f"the connection was lost, or no answer came in {pacs.timeout_s:g} s"
    category = code_to_category(answer.Status)
    if category != STATUS_SUCCESS:
        meaning = STORAGE_SERVICE_CLASS_STATUS.get(answer.Status, (category, ""))[1]
        remarks += [f"status 0x{answer.Status:04X} {meaning}".strip(), answer.get("ErrorComment", "")]
    return category in (STATUS_SUCCESS, STATUS_WARNING), "; ".join(filter(None, remarks))
