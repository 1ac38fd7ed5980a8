import time


def eventually(condition, seconds=60):
    """Waits for what another thread or process does. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"It did not happen in {seconds} seconds."
        time.sleep(0.02)
