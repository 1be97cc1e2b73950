"""One step that is being written."""

from collections.abc import MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

from bp5 import _core
from bp5._base.dimensions import names_attribute
from bp5._base.errors import warn
from bp5._base.values import (
    Extents,
    Placement,
    as_attribute,
    as_data,
    as_extents,
    encode_name,
    position_of,
)
from bp5._base.writing import AttributeWriter, Transaction
from bp5._codecs import CodecChoice, codec_of, compressor_of, load_library, require_taken
from bp5._write.session import WriteSession
from bp5.device import DeviceArray, Memory, locate

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation


class StepWriter(Transaction):
    """One step, which is a transaction. Use it in a ``with`` block, or call `commit` or `abort`.

    Ending it is collective. If any rank fails, no rank's part is published, and every rank raises.
    """

    def __init__(self, session: WriteSession) -> None:
        session.begin_step()
        self._session: WriteSession | None = session
        self._plain_target = session.plain_target
        self._attrs: AttributeWriter | None = None
        self._is_committed = False
        self.index: int = session.core.step
        """The step's number in the dataset."""
        self.operation: Operation[None] | None = None
        """Once an asynchronous writer's step is committed: the work that publishes it."""

    def _open_session(self) -> WriteSession:
        if self._session is None:
            raise ValueError(f"step {self.index} has ended: begin another with the writer's step()")
        return self._session

    def _is_writer_closed(self) -> bool:
        return self._open_session().closed

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """Attributes that hold from this step on. They are dropped if the step is."""
        if self._attrs is None:
            self._attrs = AttributeWriter(self._store_attribute)
        return self._attrs

    def _store_attribute(self, name: str, value: Any) -> None:
        stored = as_attribute(value, name)
        self._open_session().core.set_attribute(encode_name(name, "an attribute"), stored, True)

    @_core.with_plain_put
    def put(
        self,
        name: str,
        data: Any,
        *,
        shape: Extents | Placement | None = None,
        start: Extents | None = None,
        compression: CodecChoice = None,
        copy: bool = True,
        memory: Memory = None,
        dims: str | Sequence[str] | None = None,
    ) -> None:
        """Add one block of a variable, or a value. Not collective.

        Parameters
        ----------
        name
            Such as ``"fields/E/x"``.
        data
            An array in any layout, on the host or a GPU, a number or a string. The first put fixes
            the dtype.
        shape
            That of the global array, `bp5.JOINED` or `bp5.LOCAL`. By default `data` is the whole.
        start
            Where the block lies in the global array. By default at the origin.
        compression
            A codec in place of the dataset's, or False for none.
        copy
            If false, lend `data`: leave it unchanged until the step is on disk. That spares a
            copy where one would be needed.
        memory
            ``"host"`` or ``"device"``: from where to reach managed or pinned memory.
        dims
            A name for each axis, for xarray, plots and conversions. They hold from this step on.
        """
        if dims is not None:
            names = names_attribute(name, dims, data, shape)
            self.put(
                name,
                data,
                shape=shape,
                start=start,
                compression=compression,
                copy=copy,
                memory=memory,
            )
            self.attrs.update(names)
            return
        title = f"variable {name!r}"
        data = locate(data, memory)
        values = data if isinstance(data, DeviceArray) else as_data(data, title)
        count = () if isinstance(values, bytes) else values.shape
        position = position_of(count, shape, start, title)
        session, encoded = self._open_session(), encode_name(name, "a variable")
        core, settings, codec = session.core, session.settings, codec_of(compression)
        if isinstance(values, bytes) or not count:
            codec = None
        elif compression is None:
            codec = settings.rules.codec_for(name, values.dtype)
        else:
            require_taken(codec, values.dtype, title)
        if not isinstance(values, DeviceArray) or settings.core.merging is not _core.Merging.none:
            load_library(codec)  # Otherwise the device may do the compressing.
        if not copy:
            session.lent.append(values)
        compressor = None if codec is None else compressor_of(codec)
        if isinstance(values, DeviceArray):
            from bp5.device._source import blocks_of

            is_as_asked = True
            for block, place, source in blocks_of(values, position, codec):
                lend = not copy and source is not None
                is_as_asked &= core.put(encoded, block, *place, lend, compressor, source)
        else:
            is_as_asked = core.put(encoded, values, *position, not copy, compressor)
        if not is_as_asked:
            warn(f"{title} was first stored without compression, and must stay so")

    @_core.with_plain_put
    def __setitem__(self, name: str, data: Any) -> None:
        """Store a number, a string, or an array that this rank holds whole."""
        self.put(name, data)

    def resize(self, name: str, shape: Extents) -> None:
        """Enlarge a global array within the step. Ranks that put it must end on the same shape.

        On a rank that has not put it in this step, this does nothing.
        """
        extents = as_extents(shape, "shape", f"variable {name!r}")
        self._open_session().core.resize(encode_name(name, "a variable"), extents)

    @property
    def ended(self) -> bool:
        return self._session is None

    def _end(self) -> WriteSession:
        session = self._open_session()
        self._session = self._plain_target = None
        return session

    def commit(self) -> None:
        """Publish the step, or have the background do it. Collective."""
        self.operation = self._end().commit(self.index)
        self._is_committed = True

    def abort(self, cause: str = "it aborted the step") -> None:
        """Discard the step. Collective: ranks that commit raise `AbortedError` with the cause."""
        # Before the step ends here: if this failed later, the core would be left within the step.
        text = str(cause).encode(errors="backslashreplace")
        self._end().abort(text)
