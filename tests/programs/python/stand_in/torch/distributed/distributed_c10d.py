"""STALL names a step that waits for a line. With RENAMED it is a PyTorch of another make."""

import os
import sys

_default = None


def _step(name):
    if os.environ.get("STALL") == name:
        print("ready", flush=True)
        sys.stdin.readline()


class ProcessGroup:
    def __init__(self, rank, size):
        self.rank, self.size = lambda: rank, lambda: size

    def _has_hooks(self):
        return False


def _check_valid_timeout(timeout):
    if timeout < 0:
        raise TypeError("no timeout")


def _set_default(group):
    global _default
    _default = group


if "RENAMED" not in os.environ:
    _update_default_pg = _set_default


def init_process_group(backend, init_method=None, timeout=1, world_size=-1, rank=-1, store=None):
    _check_valid_timeout(timeout)
    _step("rendezvous")
    if backend == "mpi":
        group = ProcessGroup(2, 5)
    else:
        group = ProcessGroup(rank, world_size)
    globals().get("_update_default_pg", _set_default)(group)


def destroy_process_group():
    _default._has_hooks()
    _step("shutdown")
    globals().get("_update_default_pg", _set_default)(None)
