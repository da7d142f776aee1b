import json
import os
from pathlib import Path

import pytest

from edgecervix.evaluation.latency import regressions

_BASELINE = os.environ.get("EDGECERVIX_BASELINE") and Path(os.environ["EDGECERVIX_BASELINE"]).resolve()
QUICK = ["profile", "--frames", 3, "--size", "64x64"]


@pytest.mark.latency
def test_this_device_is_no_slower_than_its_baseline(cli):
    if not _BASELINE:
        pytest.skip("set EDGECERVIX_BASELINE to a file from edgecervix profile --json")
    engine = ["--engine", os.environ["EDGECERVIX_ENGINE"]] if "EDGECERVIX_ENGINE" in os.environ else []
    ran = cli("profile", "--baseline", _BASELINE, *engine)
    assert ran.status == 0, ran.err


@pytest.mark.parametrize(
    ("p50", "p95", "failed"),
    [(11.4, 25.9, []), (11.6, 20, ["p50"]), (10, 26.1, ["p95"]), (5, 10, []), (12, 27, ["p50", "p95"])],
)
def test_the_limits_are_15_and_30_percent(p50, p95, failed):
    assert [fault[:3] for fault in regressions({"p50": 10, "p95": 20}, {"p50": p50, "p95": p95})] == failed


@pytest.mark.parametrize(
    ("total_ms", "hardware", "status"), [(1e9, None, 0), (1e-9, None, 3), (1e9, "an abacus", 2), (0, None, 2)]
)
def test_exit_statuses_on_fixed_figures(cli, total_ms, hardware, status):
    assert cli(*QUICK, "--json", "baseline.json").status == 0
    baseline = json.loads(Path("baseline.json").read_text())
    baseline["engines"][0]["latency_ms"]["total"] = {"p50": total_ms, "p95": total_ms}
    Path("baseline.json").write_text(json.dumps(baseline | {"hardware": hardware or baseline["hardware"]}))
    assert cli(*QUICK, "--baseline", "baseline.json").status == status
