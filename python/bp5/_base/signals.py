"""Postpones Ctrl-C to a point where its exception can do no harm."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def postponed_signals() -> Iterator[Callable[[], None]]:
    """Python's handlers of SIGINT and SIGTERM run only in the yielded function, and at the end.

    Elsewhere their exception could leave a lock of `concurrent.futures` held, h5py could swallow
    it in a weak reference's callback, and zarr would go on writing.
    """
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {int(n): handler for n in numbers if callable(handler := signal.getsignal(n))}
    pending: list[int] = []

    def heed() -> None:
        while pending:
            number = pending.pop()
            handlers[number](number, None)

    with ExitStack() as cleanup:
        cleanup.callback(heed)
        for number, handler in handlers.items():
            cleanup.callback(signal.signal, number, handler)
            signal.signal(number, lambda caught, _: pending.append(caught))
        yield heed
