"""Closing writers at the interpreter's exit, while daemon threads may still use them."""

import functools
import sys
import threading

from bp5 import _core


def is_in_exit_handler() -> bool:
    main = threading.main_thread()
    return threading.get_ident() == main.ident and not main.is_alive()


def uncaught_at_exit() -> BaseException | None:
    """In an exit handler, the exception that the script has died of."""
    may_have_died = is_in_exit_handler() and not hasattr(sys, "ps1")
    return getattr(sys, "last_value", None) if may_have_died else None


def fail_if_exiting() -> None:
    """An exception in an exit handler is printed, but would leave the status 0."""
    if is_in_exit_handler():
        _core.fail_at_exit()


def before_closing_at_exit() -> None:
    """A daemon thread that finds its writer closed is to end without a traceback.

    Python aborts if it has to end a thread in the middle of printing one.
    """
    if is_in_exit_handler():
        _hide_our_exceptions_in_daemons()


@functools.cache
def _hide_our_exceptions_in_daemons() -> None:
    import traceback

    report = threading.excepthook

    def report_others(uncaught: threading.ExceptHookArgs) -> None:
        frames = traceback.walk_tb(uncaught.exc_traceback)
        is_ours = any(frame.f_globals.get("__name__", "").startswith("bp5.") for frame, _ in frames)
        if not (is_ours and uncaught.thread and uncaught.thread.daemon):
            report(uncaught)

    threading.excepthook = report_others
