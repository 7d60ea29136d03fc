"""Shows what torchfrtrace and afterlog each say of the failures of programs/mesh.py.

Usage: python flight_recorder.py FOLDER, with the Python that has PyTorch, and afterlog on PATH.

Under Gloo, PyTorch's Flight Recorder writes no file. So each rank here writes its ring when it
fails or gets SIGTERM, and the files are then repaired. Both are more than a real job gets.
"""

import itertools
import os
import pathlib
import pickle
import runpy
import signal
import subprocess
import sys

SCENES = {"stuck": 3, "pipeline": 1, "skip": 2, "shape": 1, "broadcast": 0, "order": 2}


def be_rank(folder, *arguments):
    import torch

    def dump():
        trace = torch._C._distributed_c10d._dump_fr_trace()
        pathlib.Path(folder, f"trace_{os.environ['RANK']}").write_bytes(trace)

    def on_sigterm(number, _):
        dump()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, on_sigterm)
    sys.argv = [str(pathlib.Path(__file__).with_name("programs") / "mesh.py"), *arguments]
    try:
        runpy.run_path(sys.argv[0])
    finally:
        dump()


def name_groups(traces):
    """Under Gloo a dump lists one nameless group, at which torchfrtrace fails with a KeyError."""
    dumps = {path: pickle.loads(path.read_bytes()) for path in sorted(traces.iterdir())}
    used = [{entry["process_group"] for entry in dump["entries"]} for dump in dumps.values()]
    ranks = [int(path.name.removeprefix("trace_")) for path in dumps]
    for (path, dump), groups in zip(dumps.items(), used):
        dump["pg_config"] = {}
        for name, desc in groups:
            members = [rank for rank, its in zip(ranks, used) if (name, desc) in its]
            dump["pg_config"][name] = {"name": name, "desc": desc, "ranks": str(members)}
        path.write_bytes(pickle.dumps(dump))


def compare(folder):
    tools = pathlib.Path(sys.executable).parent
    os.environ.update(TORCH_FR_BUFFER_SIZE="2000", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    for layout, (scene, culprit) in itertools.product(("flat", "mesh"), SCENES.items()):
        case = pathlib.Path(folder, f"{layout}-{scene}")
        traces, store = case / "fr", case / "store"
        traces.mkdir(parents=True)
        command = ["afterlog", "run", "--dir", store, "--", tools / "torchrun", "--standalone"]
        command += ["--nproc-per-node", "4", __file__, traces, scene, str(culprit), layout]
        subprocess.run(command, capture_output=True)
        print(f"== {layout} {scene}, by rank {culprit}", flush=True)
        subprocess.run(["afterlog", "job", "--dir", store])
        name_groups(traces)
        subprocess.run([tools / "torchfrtrace", "--prefix", "trace_", traces])


if __name__ == "__main__":
    (be_rank if "RANK" in os.environ else compare)(*sys.argv[1:])
