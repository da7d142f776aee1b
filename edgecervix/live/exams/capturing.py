"""From a picture on the page to the three files of a capture."""

from time import perf_counter

from edgecervix.core.files import sha256
from edgecervix.core.identity import software_version
from edgecervix.formats.captures import CaptureRecord, SourceKind
from edgecervix.formats.engine import EngineManifest
from edgecervix.formats.provenance import Maker, encode_model_mask, mask_digest
from edgecervix.imaging.hints import hints
from edgecervix.live.board import View
from edgecervix.live.exams.clock import calendar_time
from edgecervix.live.exams.exam import OpenExam


def seconds_since(start: float | None, now: float) -> float | None:
    return None if start is None else round(max(now - start, 0.0), 1)


def capture(exam: OpenExam, view: View, now: float, source: SourceKind, engine: EngineManifest) -> None:
    taken = now - (perf_counter() - view.frame.arrived)  # the picture's own time, however slow the tablet
    result, timing, (suffix, picture) = view.result, exam.timing, view.frame.untouched()
    record = CaptureRecord(
        exam=exam.code,
        number=exam.next_number(),
        time=calendar_time(),
        seconds_into_exam=seconds_since(timing.started, taken),
        seconds_since_acid=seconds_since(timing.acid, taken),
        acid_applied=timing.acid_applied,
        source=source,
        size_wh=view.size_wh,
        image_sha256=sha256(picture),
        found=result.found if result else None,
        confidence=result.confidence if result else None,
        expected_dice=result.expected_dice if result else None,
        hints=[*hints(view.frame.detailed(), result)] if result else [],
        mask_digest=mask_digest(result.mask) if result else None,
        model=engine.model.name,
        model_sha256=engine.model.sha256,
        model_terms=engine.model.terms,
        backend=engine.backend,
        precision=engine.precision,
        device_id=timing.device_id,
        software_version=software_version(),
    )
    exam.add(record, suffix, picture, encode_model_mask(result.mask, Maker.of(engine.model)) if result else None)
