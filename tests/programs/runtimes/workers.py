"""Starts and ends children in each of the ways that a healthy Python job does."""

import multiprocessing
import signal
import subprocess
import sys
from multiprocessing.synchronize import Event


def square(number: int) -> int:
    return number * number


def give_up() -> None:
    print("a worker gives up", file=sys.stderr)
    sys.exit(3)


def linger(started: Event) -> None:
    print("a worker lingers", flush=True)
    started.set()
    signal.pause()


def use_workers(method: str) -> None:
    multiprocessing.set_start_method(method, force=True)
    # Leaving the block ends the pool's workers with SIGTERM.
    with multiprocessing.Pool(2) as pool:
        print(method, sum(pool.map(square, range(100))), flush=True)
    worker = multiprocessing.Process(target=give_up)
    worker.start()
    worker.join()
    print(worker.exitcode, flush=True)
    for end in multiprocessing.Process.terminate, multiprocessing.Process.kill:
        started = multiprocessing.Event()
        worker = multiprocessing.Process(target=linger, args=(started,))
        worker.start()
        started.wait()
        end(worker)
        worker.join()
        print(worker.exitcode, flush=True)


def use_commands() -> None:
    print(subprocess.run("echo out; exit 4", shell=True, capture_output=True))
    for ending in signal.SIGTERM, signal.SIGKILL, signal.SIGINT:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            assert child.stdin and child.stdout
            child.stdin.write(b"running\n")
            child.stdin.flush()
            child.stdout.readline()
            child.send_signal(ending)
            print(child.wait())
    try:
        subprocess.run(["sleep", "60"], timeout=0.1)
    except subprocess.TimeoutExpired:
        print("timed out")


if __name__ == "__main__":
    for start_method in multiprocessing.get_all_start_methods():
        use_workers(start_method)
    use_commands()
