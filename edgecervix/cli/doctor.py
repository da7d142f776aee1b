from edgecervix.cli.common import note_idle_accelerators
from edgecervix.cli.output import table


def doctor() -> None:
    """List this machine's runtimes, GPU, CPU features and cameras, and how to install what is missing."""
    from edgecervix.doctor import survey

    table(["what", "found"], survey())
    note_idle_accelerators()
