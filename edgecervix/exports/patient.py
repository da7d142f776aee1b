"""Whom an export is about. It is typed at export, and never stored in the exam."""

import re
import unicodedata
from dataclasses import dataclass

from edgecervix.core.errors import InputError

JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic names


@dataclass(frozen=True)
class Patient:
    id: str = ""
    name: str = ""  # as typed, or as DICOM's Family^Given
    accession: str = ""

    @classmethod
    def typed(cls, patient_id: str | None, name: str | None, accession: str | None) -> "Patient":
        """Without the stray spaces and direction marks that come with pasted text."""
        return cls(_tidy("--patient-id", patient_id), _tidy("--patient-name", name), _tidy("--accession", accession))

    @property
    def shown_name(self) -> str:
        return " / ".join(filter(None, (" ".join(form.replace("^", " ").split()) for form in self.name.split("="))))

    def check_for_dicom(self) -> None:
        if not self.id:
            raise InputError(
                "DICOM needs --patient-id, by which the hospital files the pictures. Give the patient's id."
            )
        forms = self.name.split("=")
        if len(forms) > 3 or any(form.count("^") > 4 for form in forms):
            raise InputError("--patient-name has too many ^ or = signs for DICOM. Write it as Family^Given.")
        fields = [("--patient-id", self.id, 64), ("--accession", self.accession, 16)]
        for option, text, most in fields + [("--patient-name", form, 64) for form in forms]:
            if "\\" in text:
                raise InputError(f"{option} holds a backslash, which DICOM takes for two values. Leave it out.")
            if len(text) > most:
                raise InputError(f"{option} has {len(text)} characters, and DICOM allows {most}. Give a shorter one.")


def _tidy(option: str, text: str | None) -> str:
    visible = "".join(c for c in text or "" if c in JOINERS or unicodedata.category(c) != "Cf").strip()
    if any(unicodedata.category(c) == "Cs" for c in visible):
        raise InputError(f"{option} is not UTF-8 text. Set the terminal to UTF-8, and type it again.")
    if any(unicodedata.category(c) in ("Cc", "Zl", "Zp") for c in visible):
        raise InputError(f"{option} holds a line break, a tab or another control character. Type it on one line.")
    return unicodedata.normalize("NFC", re.sub("[\u00a0\u202f]", " ", visible))
