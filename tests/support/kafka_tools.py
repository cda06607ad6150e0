"""Runs produce.py and consume.py for the tests, each time in a fork of this process.

Starting Python and importing the Kafka client cost several times what either program then does.
Stdin is a listening socket. A connection brings the arguments of run() as a JSON object, and gets
the exit status. See kafka_tools.c.
"""

import gc
import json
import os
import signal
import socket
import sys
import traceback

import consume
import produce

PROGRAMS = {"consume": consume.main, "produce": produce.main}


def run(argv: list[str], environment: list[str], streams: list[str]) -> int:
    sys.argv = argv
    os.environ.clear()
    os.environ.update(setting.split("=", 1) for setting in environment)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY if number else os.O_RDONLY), number)
    try:
        PROGRAMS[argv[0]]()
    except (Exception, SystemExit):
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def main() -> None:
    listener = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()  # or each fork's collector would write to every page, and so copy it
    while True:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                status = run(**json.load(connection.makefile("rb")))
                connection.sendall(bytes([status]))
                os._exit(0)


if __name__ == "__main__":
    main()
