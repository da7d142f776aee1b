"""The referral PDF. This module imports without the extra, so that the live page can ask for it and be told why not."""

from pathlib import Path

from edgecervix.core.errors import needs_extra
from edgecervix.exports.patient import Patient
from edgecervix.exports.stills import checked_exam


def referral_pdf(exam_folder: Path, patient: Patient | None = None, font: Path | None = None) -> bytes:
    """One A4 page with an exam's captures, and room for a finding.

    What `patient` does not give is left as a line to write on. `font` serves letters that the built-in fonts lack.
    Raises InputError if the `export` extra is missing, or if the exam is empty or damaged.
    """
    with needs_extra("export", "A PDF"):
        from edgecervix.exports.referral import Referral

    return Referral(checked_exam(exam_folder), patient or Patient(), font).render()
