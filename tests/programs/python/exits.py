"""Ways for a Python program to ask for its end. The first argument names one."""

import atexit
import multiprocessing
import os
import signal
import sys
import threading


def wait():
    print("ready", flush=True)
    sys.stdin.readline()  # line: wait .


class Quit(SystemExit):
    pass


def leave(how="exit"):
    if how == "raise":
        raise SystemExit(3)  # line: raise .
    if how == "subclass":
        raise Quit(3)  # line: subclass .
    if how == "builtin":
        exit(3)  # line: builtin .
    if how == "os":
        os._exit(3)  # line: os .
    if how == "text":
        sys.exit("no input\nat all")  # line: text .
    sys.exit(3)  # line: exit .


def while_handling():
    try:
        raise ValueError("bad batch\nof ten")
    except ValueError:
        leave()


def passed_on():
    try:
        leave()
    except SystemExit as error:
        sys.exit(error.code)


def catch(keep=""):
    try:
        sys.exit(3)
    except SystemExit as error:
        return keep and error


def after_catching():
    catch()
    leave()


def going_on(keep):
    kept = catch(keep)
    wait()
    return kept


def in_thread():
    thread = threading.Thread(target=leave)
    thread.start()
    thread.join()
    wait()


def in_child(method):
    child = multiprocessing.get_context(method).Process(target=leave)
    child.start()
    child.join()
    os._exit(child.exitcode)


def slow_finally():
    try:
        leave()
    finally:
        wait()


def slow_atexit():
    atexit.register(wait)
    leave()


def on_sigterm(when):
    signal.signal(signal.SIGTERM, lambda *_: when == "at_once" and leave())
    signal.raise_signal(signal.SIGTERM)
    leave()


def sigterm_while_leaving():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    try:
        leave()
    finally:
        signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
