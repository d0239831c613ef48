import time

# Seconds that any one step may take. Only a failing test waits this long.
PATIENCE = 20
# Seconds for a timeout that one step of a test must stay within and another must exceed. A busy machine
# stalls a process for less than this.
LEEWAY = 2


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain for {what}"
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return value
