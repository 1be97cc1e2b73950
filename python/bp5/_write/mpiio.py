"""Writes the subfiles through MPI-IO. The core calls this in place of the file system."""

import contextlib
import errno
import zlib
from collections.abc import Iterator
from pathlib import Path

from mpi4py import MPI

from bp5._base.collective import require_running_mpi

_ROUND_BYTES = 2**24


class MpiIoTransport:
    """A subfile is open for one step at a time, since only closing makes its bytes visible.

    If `comm` is given, `begin` and `settle` are collective over it, and the ranks of a subfile
    write in rounds until the last has nothing left. The core calls `begin` only once all ranks are
    known to come, and then `settle` whatever fails.
    """

    def __init__(self, dataset: Path, comm: MPI.Intracomm | None) -> None:
        self._dataset, self._comm = dataset, comm
        self._path = dataset
        self._sharers: MPI.Intracomm = MPI.COMM_SELF
        self._file: MPI.File | None = None
        self._position, self._pending = 0, bytearray()
        # Open MPI's collective writes report success when they have failed.
        self._reads_back = comm is not None and MPI.get_vendor()[0] == "Open MPI"
        self._unconfirmed: list[tuple[int, int, int]] = []
        """The position, size and CRC of each write."""

    @contextlib.contextmanager
    def _as_os_error(self) -> Iterator[None]:
        try:
            yield
        except MPI.Exception as error:
            codes = {MPI.ERR_NO_SPACE: errno.ENOSPC, MPI.ERR_QUOTA: errno.EDQUOT}
            code = codes.get(error.Get_error_class(), errno.EIO)
            raise OSError(code, f"MPI-IO: {error}", str(self._path)) from None

    def begin(self, subfile: int) -> None:
        require_running_mpi()
        self._path = self._dataset / f"data.{subfile}"
        if self._comm is not None:
            self._sharers = MPI.Intracomm(self._comm.Split(subfile))
        with self._as_os_error():
            self._file = MPI.File.Open(self._sharers, str(self._path), MPI.MODE_WRONLY)

    def write(self, position: int, data: bytes) -> None:
        if self._pending and (
            position != self._position + len(self._pending)
            or len(self._pending) + len(data) > _ROUND_BYTES
        ):
            self._round()
        for offset in range(0, len(data), _ROUND_BYTES):
            if offset:
                self._round()
            if not self._pending:
                self._position = position + offset
            self._pending += data[offset : offset + _ROUND_BYTES]

    def _round(self) -> bool:
        """Write what is pending. False if no rank had anything."""
        data, self._pending = self._pending, bytearray()
        if self._file is None or not self._sharers.allreduce(bool(data), MPI.LOR):
            return False
        status = MPI.Status()
        write = self._file.Write_at if self._comm is None else self._file.Write_at_all
        with self._as_os_error():
            write(self._position, data, status)
        if data and status.Get_count() != len(data):
            raise OSError(errno.ENOSPC, "MPI-IO wrote only part of the data", str(self._path))
        if data and self._reads_back:
            self._unconfirmed.append((self._position, len(data), zlib.crc32(data)))
        return True

    def _read_back(self, written: list[tuple[int, int, int]]) -> None:
        with self._path.open("rb") as file:
            for position, size, crc in written:
                file.seek(position)
                if len(data := file.read(size)) != size or zlib.crc32(data) != crc:
                    raise OSError(errno.EIO, "MPI-IO has not stored the data", str(self._path))

    def settle(self, sync: bool) -> None:
        failure, goes_on = None, True
        while goes_on:
            try:
                goes_on = self._round()
            except OSError as error:  # The other ranks still need this one in their rounds.
                failure = failure or error
        file, self._file = self._file, None
        written, self._unconfirmed = self._unconfirmed, []
        with self._as_os_error(), contextlib.ExitStack() as stack:
            if self._sharers != MPI.COMM_SELF:
                stack.callback(self._sharers.Free)
                if self._reads_back:  # Another rank may have written this one's bytes.
                    stack.callback(self._sharers.Barrier)
                self._sharers = MPI.COMM_SELF
            if file is not None:
                stack.callback(file.Close)
                if sync:
                    file.Sync()
        if failure is not None:
            raise failure
        if written:
            self._read_back(written)
