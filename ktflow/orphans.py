"""Keeps a child process from outliving a parent that was killed."""

import os
import signal
import threading
import time

POLL_SECONDS = 0.1


def end_with_parent(parent: int, ending: signal.Signals = signal.SIGKILL) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os.kill(os.getpid(), ending)

    threading.Thread(target=watch, daemon=True).start()
