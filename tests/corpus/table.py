"""Reads jobs.tsv."""

import dataclasses
import pathlib
import re

FOLDER = pathlib.Path(__file__).parent


@dataclasses.dataclass
class Job:
    name: str
    culprits: set
    causes: list
    text: str
    argument: str
    proof: str
    action: list
    command: str

    @property
    def is_batch(self):
        return self.command.startswith("sbatch ")

    @property
    def needs_torch(self):
        return self.name.startswith(("torchrun-", "spawn-"))


def parse_job(line):
    fields = ["" if field == "-" else field for field in line.split("\t")]
    name, culprits, causes, text, argument, proof, action, command = fields
    ranks = {int(rank) for rank in culprits.split(",") if rank}
    return Job(name, ranks, causes.split("|"), text, argument, proof, action.split(), command)


def check_line(job):
    """A FILE:LINE in the table must be marked with the job's scene, or with its start."""
    place = re.fullmatch(r"(\w+\.\w+):(\d+)", job.text)
    if not place:
        return
    lines = (FOLDER / "programs" / place[1]).read_text().splitlines()
    marked = [
        number
        for number, line in enumerate(lines, 1)
        if any(f" {scene}" in job.command for scene in line.partition(" line: ")[2].split())
    ]
    if int(place[2]) not in marked:
        raise SystemExit(f"jobs.tsv: {job.name} names {job.text}, but its mark is at {marked}")


def read_jobs():
    lines = (FOLDER / "jobs.tsv").read_text().splitlines()
    jobs = [parse_job(line) for line in lines if line and not line.startswith("#")]
    for job in jobs:
        check_line(job)
    return jobs
