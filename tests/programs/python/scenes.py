"""Ways for a Python program to fail. The first argument names one; the rest are its own."""

import contextlib
import ctypes
import faulthandler
import json
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
import time


def native(gil="held"):
    return (ctypes.PyDLL if gil == "held" else ctypes.CDLL)("./faults.so")


def wärter(lock):
    lock.acquire()  # line: waiter .


def start_waiter():
    lock = threading.Lock()
    lock.acquire()
    thread = threading.Thread(target=wärter, args=(lock,), daemon=True)
    thread.start()
    while sys._current_frames()[thread.ident].f_code.co_name != "wärter":
        time.sleep(0.001)


def fault(gil="held"):
    native(gil).write_nowhere()  # line: fault .


def segfault(gil):
    start_waiter()
    fault(gil)  # line: caller .


def hang(gil):
    start_waiter()
    print("waited", native(gil).wait_for_input())  # line: hang .


def through_c():
    native().call_back(ctypes.CFUNCTYPE(None)(fault))


def through_library():
    json.dumps([[[[[[object()]]]]]], default=lambda _: fault(), indent=1)


def descend(depth, then):
    return descend(depth - 1, then) if depth else then()


def deep():
    sys.setrecursionlimit(5000)
    descend(2000, fault)


def with_faulthandler():
    faulthandler.enable()
    segfault("held")


def in_wide_file(name):
    exec(compile("\n" * 999 + "fault()", name, "exec"))


def list_line_tables():
    import dis

    with open(subprocess.__file__) as source:
        codes = [compile(source.read(), "sample", "exec")]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, type(code))]
        if sys.version_info >= (3, 10):
            table = code.co_linetable
            pairs = [(at, line) for start, end, line in code.co_lines() for at in (start, end - 2)]
        else:
            table, pairs = code.co_lnotab, dis.findlinestarts(code)
        numbers = [number or 0 for pair in pairs for number in pair]
        print(sys.version_info.minor, code.co_firstlineno, len(table), *table, *numbers)


def fail():
    try:
        {}["key"]  # line: cause .
    except KeyError as error:
        raise ValueError("no good\nsecond line") from error  # line: raise .


def with_own_hook():
    sys.excepthook = lambda kind, *_: print("hook", kind.__name__)
    fail()


def recurse():
    recurse()


def unprintable():
    class Odd(Exception):
        def __str__(self):
            raise self

    error = Odd()
    error.__cause__ = error
    raise error


def throw(name):
    raise eval(name)


def fail_in_thread():
    thread = threading.Thread(target=fail, name="loader")
    thread.start()
    thread.join()


def fail_in_child(method):
    child = multiprocessing.get_context(method).Process(target=fail)
    child.start()
    child.join()
    print(child.exitcode)


def fail_in_helper():
    subprocess.run([sys.executable, __file__, "fail"])


def catch_and_print():
    import traceback

    try:
        fail()
    except ValueError:
        traceback.print_exc()


def idle_child():
    started, tell = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.write(tell, b"!"), signal.pause()  # line: idle .
    os.read(started, 1)
    print(pid, "ready", flush=True)
    os.waitpid(pid, 0)


def lose_worker():
    if os.fork() == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    raise RuntimeError(os.wait())


def print_and_die(how):
    for number in range(20000):
        print("line", number)
    sys.stdout.buffer.write(b"bytes\n")
    print("last")
    if how == "exit":
        sys.stdout.flush()
        os.write(1, b"raw\n")
        sys.exit(3)
    os.kill(os.getpid(), signal.SIGKILL)


def deadlock_tasks():
    import asyncio

    async def take(first, second):
        async with first:
            await asyncio.sleep(0)
            await second.acquire()  # line: second .

    async def done():
        await asyncio.sleep(0)

    async def serve():
        a, b = asyncio.Lock(), asyncio.Lock()
        finished, unstarted = done(), done()
        await finished
        tasks = [asyncio.ensure_future(take(*locks)) for locks in ((a, b), (b, a))]
        await asyncio.sleep(0.01)
        asyncio.get_running_loop().call_soon(lambda: print("ready", flush=True))
        await asyncio.gather(*tasks)  # line: gather .
        await unstarted

    asyncio.run(serve())


def look_around():
    print(sys.path, sorted(sys.modules), sorted(vars(sys)), sys.excepthook, threading.excepthook)
    print([signal.getsignal(number) for number in range(1, 32)], faulthandler.is_enabled())
    print(vars(sys.stdout), type(sys.stdout).write, len(sys._current_frames()))
    print(os.listdir("/proc/self/task") == [str(os.getpid())], sys.gettrace(), sys.getprofile())


def use_package():
    import logging

    import afterlog

    logging.basicConfig(level=5, handlers=[afterlog.Handler()], format="%(message)s")
    log = logging.getLogger("train.data")
    log.warning("%d%% left", 5)  # line: warning .
    afterlog.annotate("step", 7)
    afterlog.annotate("gone", 1)
    afterlog.annotate("gone", None)
    try:
        afterlog.annotate("", 1)
    except ValueError:
        print("refused")
    try:
        fail()
    except ValueError:
        log.exception("skipping a batch")  # line: error .
    print(afterlog.dump("curious"))  # line: dump .
    fail()


def spans():
    import afterlog

    @afterlog.span("load")
    def load(index):
        return [0, 1][index]

    for index in range(3):
        with contextlib.suppress(IndexError), afterlog.span("step"):
            load(index)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    globals()[sys.argv[1]](*sys.argv[2:])
