"""Training on two processes, as torchrun starts them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from edgecervix.formats.model import Model
from tests.support.cameras import wait_for

# The toy method in rounds of five steps, which halts for good at the step in HALT_AT.
SCRIPT = """
import os, time, torch
from edgecervix.cli.main import main
from edgecervix.training import loop, registry

loop._STEPS_PER_ROUND, step = 5, loop._Task.training_step

def watched(task, batch, number):
    with open(f"{task.global_rank}.log", "a") as log:
        print(task.global_step, int(batch["image"].sum()), float(task.network.weight.sum()), file=log)
    if str(task.global_step) == os.environ["HALT_AT"]:
        time.sleep(300)
    return step(task, batch, number)

loop._Task.training_step = watched
registry.METHODS["toy"] = "tests.training.test_registry:TOY"
main()
"""


def start(phantoms, halt_at=""):
    Path("toy.py").write_text(SCRIPT)
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    settings = {
        "HALT_AT": halt_at,
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "GLOO_SOCKET_IFNAME": "lo",
    }
    arguments = ["train", "toy", phantoms, "--kernel", "3", "--steps", "12", "--out", "run"]
    return subprocess.Popen([*launch, "toy.py", *arguments], env=os.environ | settings)


def steps(rank):
    path = Path(f"{rank}.log")
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def test_two_processes_share_the_examples_and_resume_to_the_same_weights_after_a_kill(phantoms):
    with start(phantoms, halt_at="8") as killed:
        wait_for(lambda: min(len(steps(rank)) for rank in (0, 1)) == 9, 250)
        for process in (*psutil.Process(killed.pid).children(recursive=True), killed):
            process.send_signal(signal.SIGKILL)
    with start(phantoms) as resumed:
        assert resumed.wait(250) == 0
    first, second = steps(0), steps(1)
    assert [int(step) for step, *_ in first] == [*range(9), *range(5, 12)]
    assert first[5:9] == first[9:13] and second[5:9] == second[9:13]
    assert len({pixels for _, pixels, _ in first + second}) == 24
    assert [weights for *_, weights in first] == [weights for *_, weights in second]
    assert Model.open(Path("run")).manifest.training["steps"] == 12
