"""Waiting on conditions."""

import os
import time

PATIENCE_SECONDS = int(os.environ.get("SQLCAPTURE_PATIENCE", 60))


def wait_for(condition, describe=None, timeout=PATIENCE_SECONDS):
    """Returns condition()'s first true result. On time-out, describe() says how things stand."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s: {describe() if describe else ''}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
