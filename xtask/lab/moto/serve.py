"""Serve moto on a free loopback port, and print that port."""

import logging
import os
import sys
import threading

# moto lives in the lab's own virtual environment, where a type checker may not look.
from moto.server import ThreadedMotoServer  # type: ignore[import-not-found, unused-ignore]


def main() -> None:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    print(server.get_host_and_port()[1], flush=True)

    # Nobody reads the pipe from here on, and moto sometimes prints.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    threading.Event().wait()


if __name__ == "__main__":
    main()
