"""Runs jobs on the cluster, from its head, and packs what they left in the nodes' stores."""

import contextlib
import os
import pathlib
import re
import signal
import subprocess
import time

HOSTS = ["n1", "n2", "n3"]
USERS_GROUP = 100
TIMEOUT_S = 180
# How long the fault has lasted when somebody steps in.
STUCK_S = 5
# How long a rank may outlive its launcher before its job is packed.
LINGER_S = 6


class Broken(Exception):
    """The job did not go as its row says, so its answer does not hold."""


def waited(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def slurm(*command):
    return subprocess.check_output(command, text=True).strip()


class Run:
    """One job, as a user of its own, so that jobs can run side by side."""

    def __init__(self, job, uid):
        self.job = job
        self.uid = uid
        self.log = pathlib.Path(f"/job/{job.name}.out")
        self.number = None
        self.hosts = list(HOSTS)

    def ssh(self, host, command, stdout=subprocess.DEVNULL):
        return subprocess.run(
            ["ssh", host, command],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            user=self.uid,
            group=USERS_GROUP,
            text=True,
            timeout=TIMEOUT_S,
        )

    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def wait_for(self, what, condition):
        if not waited(condition, TIMEOUT_S):
            raise Broken(f"waited {TIMEOUT_S} s for {what}")

    def submit(self):
        """Queues a batch job on hold, under the number that its row gives, if any."""
        held = f"sbatch --hold --parsable --output {self.log} "
        wanted = int(self.job.argument.partition("_")[0] or 0)
        while True:
            answer = self.ssh("n1", self.job.command.replace("sbatch ", held, 1), subprocess.PIPE)
            if answer.returncode or 0 < wanted < int(answer.stdout):
                raise SystemExit(f"{self.job.name}: cannot be submitted: {answer.stdout}")
            self.number = answer.stdout.strip()
            if int(self.number) >= wanted:
                return
            slurm("scancel", self.number)

    def has_left_slurm(self):
        return not slurm("squeue", "--noheader", "--user", str(self.uid))

    def processes(self, *pattern):
        """The job's processes on all nodes, as the head numbers them."""
        found = subprocess.run(["pgrep", "--uid", str(self.uid), *pattern], stdout=subprocess.PIPE)
        return [int(pid) for pid in found.stdout.split()]

    def step_in(self, action, operand=None):
        """Does what a user or Slurm does to a job that does not end."""
        self.wait_for("the fault", lambda: self.job.proof in self.output() or self.has_left_slurm())
        if action == "stop":
            pid, host = re.search(
                rf"rank {operand} is process (\d+) on (\w+)", self.output()
            ).groups()
            self.ssh(host, f"kill -STOP {pid}")
        # Hydra, for one, only sometimes ends a job of which a rank has left.
        if waited(self.has_left_slurm, STUCK_S):
            return
        if action in ("dump", "look", "stop"):
            for host in HOSTS:
                self.ssh(host, f"afterlog dump --job {self.number}")
        if action == "time-limit":
            slurm("scontrol", "update", f"JobId={self.number}", "EndTime=now+1")
        elif action == "kill":
            # Only the ranks, which torchrun starts so.
            self.kill("--full", "python -u ")
        elif action != "look":
            slurm("scancel", self.number)

    def kill(self, *pattern):
        for pid in self.processes(*pattern):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def play(self):
        action = self.job.action
        if action[:1] == ["lose"]:
            self.hosts.remove(action[1])
            action = None
        if self.job.is_batch:
            slurm("scontrol", "release", self.number)
            if action:
                self.step_in(*action)
        else:
            self.ssh("n1", f"exec >{self.log} 2>&1; {self.job.command}")
        self.wait_for("its end", self.has_left_slurm)
        if self.job.proof not in self.output():
            raise Broken(f"its output lacks '{self.job.proof}'")

    def pack(self, archive):
        """Writes the incidents of all hosts as one store. That of a healthy job may be empty."""
        waited(lambda: not self.processes(), LINGER_S)
        command = ["tar", "--create", "--file", archive, "--use-compress-program", "zstd -19"]
        command += ["--numeric-owner", "--sort=name", "--files-from", "/dev/null"]
        for host in self.hosts:
            # An export first waits until the collector has stored all that it has of this user.
            self.ssh(host, "afterlog export")
            store = pathlib.Path("/stores", host)
            for incident in sorted(store.glob(f"{self.uid}/[0-9a-f]*")):
                command += ["--directory", store, incident.relative_to(store)]
        subprocess.run(command, check=True)

    def clear_up(self):
        slurm("scancel", "--user", str(self.uid))
        self.kill()

    def run(self, archive):
        try:
            self.play()
        except subprocess.TimeoutExpired:
            raise Broken(f"it ran for over {TIMEOUT_S} s") from None
        finally:
            self.pack(archive)
            self.clear_up()
