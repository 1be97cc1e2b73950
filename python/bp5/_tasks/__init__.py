"""Work in the background. The modules here load when there first is any."""

import sys

from bp5._base.location import Location
from bp5._core import StopFlag as StopFlag


def await_queued(path: Location) -> None:
    """Keeps program order with what this process has queued for the dataset, if anything."""
    if background := sys.modules.get("bp5._tasks.operation"):
        background.wait_for(background.key_of(path))
