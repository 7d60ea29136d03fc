#!/usr/bin/python3 -IS
"""Stands in for ssh on the test cluster, whose nodes cannot see each other's processes.

Usage: ssh [-FLAG]... HOST COMMAND..., and on each node, as root, ssh --serve

As with ssh, the command runs as the caller, is no child of it, and inherits none of its variables.
"""

import os
import pwd
import signal
import socket
import struct
import subprocess
import sys


def run_for(connection):
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    user = pwd.getpwuid(struct.unpack("iII", credentials)[1])
    command, (stdin, stdout, stderr), _, _ = socket.recv_fds(connection, 1 << 16, 3)
    status = subprocess.call(
        [user.pw_shell, "-c", command],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        cwd=user.pw_dir,
        env={**os.environ, "HOME": user.pw_dir, "USER": user.pw_name},
        user=user.pw_uid,
        group=user.pw_gid,
        extra_groups=[],
        start_new_session=True,
    )
    connection.send(bytes([status if status >= 0 else 255]))


def serve(listener):
    path = f"/ssh/{socket.gethostname()}"
    listener.bind(path)
    listener.listen()
    os.chmod(path, 0o666)
    # A shell starts its background commands with SIGINT and SIGQUIT ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                try:
                    run_for(connection)
                finally:
                    os._exit(0)


def main(words):
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if words == ["--serve"]:
        serve(channel)
    while words[0].startswith("-"):
        del words[0]
    channel.connect(f"/ssh/{words[0]}")
    socket.send_fds(channel, [" ".join(words[1:]).encode()], [0, 1, 2])
    return (channel.recv(1) or b"\xff")[0]


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
