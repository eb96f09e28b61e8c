"""The main function of a local worker process."""

import os
import pickle
import sys
import threading
from typing import IO, Any

from nonlin.runner.messages import Event
from nonlin.runner.worker import JobServer


def main(device: str, preload: str) -> None:
    # Keep the pipes private, so that a user's model may print.
    orders, events = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    del sys.argv[1:]  # A user's script may parse its options.

    def tell(message: Event) -> None:
        try:
            pickle.dump(message, events)
            events.flush()
        except OSError:  # The study has ended. Windows calls a broken pipe an invalid argument.
            os._exit(0)

    server = JobServer(device, preload, tell, _unpack)
    threading.Thread(target=_listen, args=(orders, server), daemon=True).start()
    server.serve()


def _listen(orders: IO[bytes], server: JobServer) -> None:
    try:
        while True:
            server.accept(pickle.load(orders))
    finally:
        # The system closes the pipe however the study ends, even by SIGKILL.
        os._exit(0)


def _unpack(payload: tuple[list[str], bytes]) -> Any:
    sys.path[:], pickled = payload
    return pickle.loads(pickled)
