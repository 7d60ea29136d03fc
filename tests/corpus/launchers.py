"""Finds the rank that a launcher's own output blames."""

import re

# torchrun and mp.spawn know the ranks, where the srun around them knows only its tasks.
PYTORCH = [
    r"^Root Cause \(first observed failure\):\n(?:.*\n)*?\s+rank\s+: (?P<rank>\d+)",
    r"^-- Process (?P<rank>\d+) terminated with the following error",
    r"^torch\S+ProcessExitedException: process (?P<rank>\d+) terminated",
]
MPI = [
    r"^MPI_ABORT was invoked on rank (?P<rank>\d+)",
    r"^mpirun\S* noticed that process rank (?P<rank>\d+)",
    r"^mpirun\S* has exited due to process rank (?P<rank>\d+)",
    r"^\s+Process name: \[\[\d+,\d+\],(?P<rank>\d+)\]",
    r"^\[\S+\] \*\*\* reported by process \[\d+,(?P<rank>\d+)\]",
    r"^Abort\(\d+\) on node (?P<rank>\d+)",
    r"^=\s+PID (?P<pid>\d+) RUNNING AT (?P<host>\w+)",
    r"^srun: error: \w+: tasks? (?P<rank>\d+)\S*: (?!Terminated)",
]
CANCELLED = r"\*\*\* JOB \d+ ON \w+ CANCELLED"


def rank_at(output, host, pid):
    """Hydra names a process. The programs say at their start where each rank runs."""
    ranks = re.findall(rf"^rank (\d+) is process (\d+) on {host}$", output, re.MULTILINE)
    return next((int(rank) for rank, its_pid in ranks if its_pid == pid or len(ranks) == 1), None)


def blamed_rank(output, is_pytorch):
    """The first rank that is named as having failed, or None."""
    output = re.split(CANCELLED, output)[0]
    found = [re.search(pattern, output, re.MULTILINE) for pattern in (MPI, PYTORCH)[is_pytorch]]
    first = min(filter(None, found), key=re.Match.start, default=None)
    if not first:
        return None
    return (
        int(first["rank"]) if "rank" in first.groupdict() else rank_at(output, **first.groupdict())
    )
