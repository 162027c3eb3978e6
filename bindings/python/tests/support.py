"""Senders that are held up, and threads that are known to be waiting."""

import contextlib
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Future

PATIENCE = 30
FULL = bytes(1000)
CRAWL = "1kbit"  # after one FULL message, the next has to wait for 8 s


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
    return value


def is_waiting(thread):
    frame = sys._current_frames().get(thread.ident)
    return frame is not None and frame.f_code.co_name in ("_persist", "_await_input")


def in_thread(call):
    """Returns the thread, and a future of what the call gives."""
    future = Future()

    def run():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread, future


def blocked(call):
    """The future of a call that is now waiting in another thread."""
    thread, future = in_thread(call)
    wait_until(lambda: is_waiting(thread) or future.done())
    assert not future.done(), future.result()
    return future


def press_ctrl_c_once_waiting(then=lambda: None):
    main = threading.main_thread()

    def press():
        wait_until(lambda: is_waiting(main))
        signal.pthread_kill(main.ident, signal.SIGINT)
        then()

    in_thread(press)


@contextlib.contextmanager
def ctrl_c_raises():
    """A program that a shell started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def hold_up(sender):
    """Fills a sender with rate=CRAWL, and returns how many messages it took."""
    for count in range(1000):
        try:
            sender.send(FULL, timeout=0)
        except TimeoutError:
            return count
    raise AssertionError("the rate limit held nothing back")


def run_script(script, *arguments, **options):
    command = [sys.executable, "-X", "dev", "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
