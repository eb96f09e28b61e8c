"""The main function of a local worker process."""

import os
import pickle
import sys
import threading
from typing import IO, Any

from nonlin.runner.messages import News
from nonlin.runner.worker import Trainer


def main(device: str) -> None:
    # Keep the pipes private, so that a user's model may print.
    orders, news = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def tell(message: News) -> None:
        try:
            pickle.dump(message, news)
            news.flush()
        except BrokenPipeError:
            os._exit(0)

    trainer = Trainer(device, tell, _unpack)
    threading.Thread(target=_listen, args=(orders, trainer), daemon=True).start()
    trainer.serve()


def _listen(orders: IO[bytes], trainer: Trainer) -> None:
    try:
        while True:
            trainer.accept(pickle.load(orders))
    finally:
        # The system closes the pipe however the study ends, even by SIGKILL.
        os._exit(0)


def _unpack(parcel: tuple[list[str], bytes]) -> Any:
    sys.path[:], pickled = parcel
    return pickle.loads(pickled)
