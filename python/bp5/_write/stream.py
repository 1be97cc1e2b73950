"""Writing a stream."""

from bp5._write.writer import Writer


class StreamWriter(Writer):
    """After an exception it waits for no reader, and theirs raise instead of seeing an end."""

    def _close_after(self, error: BaseException) -> None:
        self._session.abandon()
