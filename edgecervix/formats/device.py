"""One device's record for a fleet, from `doctor --json`."""

from datetime import datetime

from edgecervix.formats.gate import Gate
from edgecervix.formats.latency import Timing
from edgecervix.formats.stored import Record, Stored


class ModelRecord(Record):
    name: str
    sha256: str
    terms: str
    research_only: bool


class EngineRecord(Record):
    backend: str
    precision: str
    runtime: str
    device: str | None
    sha256: str


class SelfTest(Record):
    passed: bool
    error: float | None = None
    failure: str | None = None  # why the engine does not load, or does not pass


class DeviceRecord(Stored):
    device_id: str
    checked_at: datetime
    hardware: str
    versions: dict[str, str]
    model: ModelRecord
    engine: EngineRecord
    gate: Gate
    self_test: SelfTest
    latency: Timing | None  # frame to outline; None where the self-test failed
