"""The messages between the simulation and the staging ranks.

In each round, every simulation rank sends one message to every staging rank: a header, and then a
pickle and its large arrays in parts of bounded size. Each round but the last is a step, which
the first staging rank answers to the first simulation rank. The last round closes the dataset, and
is answered to all. Staging ranks always receive everything, so that no send is left waiting.
"""

import pickle
import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from bp5._base.errors import AbortedError, describe

MOST_IN_FLIGHT = 1000
_LONGEST_PART = 2**26  # MPI counts in 32-bit integers before version 4.
_WORTH_A_FRAME_BYTES = 2**18
_LONGEST_ANSWER = 1000  # Characters. MPI sends so few without waiting for the receiver.
_IDLE_SECONDS = 0.001
_CONTENT, _ANSWER, _FIRST_HEADER = range(3)

Frames = list[memoryview]


class Header(NamedTuple):
    sizes: list[int]
    is_last: bool
    failure: str
    """Why the sender gives up."""
    is_echo: bool
    """Whether that is only because another rank has failed."""
    awaits_answer: bool


def pack(content: object) -> Frames:
    """Small arrays are copied into the first frame. The other frames are views of large ones."""
    large: Frames = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if (view := buffer.raw()).nbytes >= _WORTH_A_FRAME_BYTES:
            large.append(view)
        return view.nbytes < _WORTH_A_FRAME_BYTES

    return [memoryview(pickle.dumps(content, 5, buffer_callback=is_small)), *large]


def _parts(frames: Sequence[Any]) -> Iterator[Any]:
    for frame in frames:
        for first in range(0, len(frame), _LONGEST_PART):
            yield frame[first : first + _LONGEST_PART]


class _Endpoint:
    """Owns `link`, in which the ranks from `senders` on are the staging ranks."""

    def __init__(self, link: MPI.Intracomm, senders: int) -> None:
        self._link, self._senders, self._round = link, senders, 0

    def _next_tag(self) -> int:
        """A header of a later round must not pass for one of this round."""
        self._round += 1
        return _FIRST_HEADER + self._round % (2 * MOST_IN_FLIGHT)


class SendingEnd(_Endpoint):
    """A simulation rank's side. Nothing here is collective."""

    def __init__(self, link: MPI.Intracomm, senders: int) -> None:
        super().__init__(link, senders)
        self.receivers = link.size - senders
        self._in_flight: deque[list[MPI.Request]] = deque()  # A request keeps its buffer alive.
        self._unanswered = 0
        self.failure = ""
        """The first that the staging ranks have told this rank."""

    def send_step(self, messages: Sequence[Frames]) -> None:
        self._send(messages, is_last=False, failure="", is_echo=False, awaits_answer=False)
        self._unanswered += self._link.rank == 0

    def _send(self, messages: Sequence[Frames], **fields: Any) -> None:
        link, tag, requests = self._link, self._next_tag(), []
        for to, frames in enumerate(messages, self._senders):
            requests.append(link.isend(Header(list(map(len, frames)), **fields), to, tag))
            requests += [link.Isend(part, to, _CONTENT) for part in _parts(frames)]
        self._in_flight.append(requests)

    def poll(self) -> None:
        while self._in_flight and MPI.Request.Testall(self._in_flight[0]):
            self._in_flight.popleft()

    def take_answers(self, most_unanswered: int) -> None:
        """Those that have come, and more until few enough are missing."""
        while self._unanswered > most_unanswered or (
            self._unanswered and self._link.iprobe(self._senders, _ANSWER)
        ):
            self._take_answer()
            self._unanswered -= 1

    def _take_answer(self) -> None:
        answer = self._link.recv(None, self._senders, _ANSWER)
        self.failure = self.failure or answer

    def finish_sending(self, most_in_flight: int) -> None:
        while len(self._in_flight) > most_in_flight:
            MPI.Request.Waitall(self._in_flight.popleft())
        self.poll()

    def close(
        self, messages: Sequence[Frames], error: BaseException | None, *, awaits_answer: bool
    ) -> None:
        failure, is_echo = "" if error is None else describe(error), isinstance(error, AbortedError)
        self._send(
            messages, is_last=True, failure=failure, is_echo=is_echo, awaits_answer=awaits_answer
        )
        self.finish_sending(0)
        if awaits_answer:
            self.take_answers(0)
            self._take_answer()
            self._link.Free()


class Round(NamedTuple):
    headers: list[Header]
    messages: list[list[Any]] | None
    """The frames from each simulation rank. None if there was no room for them."""

    def contents(self) -> list[Any]:
        if self.messages is None:
            total = sum(sum(header.sizes) for header in self.headers)
            raise MemoryError(f"a staging rank has no room for its {total} bytes of a step")
        return [pickle.loads(frames[0], buffers=frames[1:]) for frames in self.messages]


class ReceivingEnd(_Endpoint):
    """A staging rank's side."""

    def __init__(self, link: MPI.Intracomm, senders: int) -> None:
        super().__init__(link, senders)
        self._last: dict[int, Header] = {}
        self._sink = np.empty(_LONGEST_PART, np.uint8)  # Takes no pages until it is needed.

    @property
    def has_ended(self) -> bool:
        return len(self._last) == self._senders

    def receive(self) -> Round:
        link, tag, status = self._link, self._next_tag(), MPI.Status()
        headers = dict(self._last)  # A rank that has given up sends no more.
        messages: dict[int, list[Any]] = {}
        requests: list[MPI.Request] = []
        while len(headers) < self._senders:
            if (message := link.improbe(MPI.ANY_SOURCE, tag, status)) is None:
                if MPI.Request.Testall(requests):
                    time.sleep(_IDLE_SECONDS)  # MPI would spin, on a core that may be shared.
                continue
            source = status.source
            headers[source] = header = message.recv()
            if header.is_last:
                self._last[source] = header
            try:
                messages[source] = [np.empty(size, np.uint8) for size in header.sizes]
            except MemoryError:
                for _ in _parts([range(size) for size in header.sizes]):
                    link.Recv(self._sink, source, _CONTENT)
            else:
                requests += [link.Irecv(m, source, _CONTENT) for m in _parts(messages[source])]
        MPI.Request.Waitall(requests)
        order = range(self._senders)
        is_whole = len(messages) == self._senders
        return Round(
            [headers[r] for r in order], [messages[r] for r in order] if is_whole else None
        )

    def answer_step(self, failure: str) -> None:
        if self._link.rank == self._senders:
            self._link.send(failure[:_LONGEST_ANSWER], 0, _ANSWER)

    def close(self, failure: str) -> None:
        for rank, header in self._last.items():
            if header.awaits_answer and self._link.rank == self._senders:
                self._link.send(failure[:_LONGEST_ANSWER], rank, _ANSWER)
        self._link.Free()
