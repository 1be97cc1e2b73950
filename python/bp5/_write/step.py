"""One step that is being written."""

import warnings
from collections.abc import Callable, Iterator, MutableMapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, Self

from bp5 import _core
from bp5._base.names import encode_name
from bp5._base.values import Extents, Placement, as_attribute, as_data, as_extents, position_of
from bp5._compression import CodecChoice, codec_of, compressor_of, load_library, takes
from bp5.device import DeviceArray, Memory, locate

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation
    from bp5._write.writer import Writer


class AttributeWriter(MutableMapping[str, Any]):
    """Sets attributes, and shows those that were set through it."""

    def __init__(self, core: Callable[[], _core.Writer], *, with_step: bool) -> None:
        self._core = core
        self._with_step = with_step
        self._values: dict[str, Any] = {}

    def __setitem__(self, name: str, value: Any) -> None:
        stored = as_attribute(value, name)
        self._core().set_attribute(encode_name(name, "an attribute"), stored, self._with_step)
        self._values[name] = value

    def __delitem__(self, name: str) -> NoReturn:
        raise TypeError(f"BP5 cannot delete an attribute, so {name!r} stays")

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def not_plain(*_: object) -> bool:
    """Stands in for the core's fast put where every put must take the general path."""
    return False


class StepWriter:
    """One step, which is a transaction. Use it in a ``with`` block, or call `commit` or `abort`.

    Ending it is collective. If any rank fails, no rank's part is published, and every rank raises.
    """

    def __init__(self, writer: "Writer") -> None:
        writer._core.begin_step()
        self._writer: Writer | None = writer
        self._plain_put, self._rules = writer._plain_put, writer._rules
        self._attrs: AttributeWriter | None = None
        self.index: int = writer._core.step
        """The step's number in the dataset."""
        self.operation: Operation[None] | None = None
        """Once an asynchronous writer's step is committed: the work that publishes it."""

    def _open_writer(self) -> "Writer":
        if self._writer is None:
            raise ValueError(f"step {self.index} has ended")
        return self._writer

    def _open_core(self) -> _core.Writer:
        return self._open_writer()._core

    @property
    def attrs(self) -> MutableMapping[str, Any]:
        """Attributes that hold from this step on. They are dropped if the step is."""
        if self._attrs is None:
            self._attrs = AttributeWriter(self._open_core, with_step=True)
        return self._attrs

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
        """
        is_plain = copy and compression is None and memory is None
        if is_plain and self._plain_put(name, data, shape, start):
            return
        title = f"variable {name!r}"
        data = locate(data, memory)
        values = data if isinstance(data, DeviceArray) else as_data(data, title)
        count = () if isinstance(values, bytes) else values.shape
        position = position_of(count, shape, start, title)
        core, encoded = self._open_core(), encode_name(name, "a variable")
        codec = codec_of(compression)
        if isinstance(values, bytes) or not count:
            codec = None
        elif compression is None:
            codec = self._rules.codec_for(name, values.dtype)
        elif not takes(codec, values.dtype):
            raise TypeError(f"{title}: ZFP takes floating-point values, not {values.dtype}")
        if not isinstance(values, DeviceArray) or self._open_writer()._merges_blocks:
            load_library(codec)  # Otherwise the device may do the compressing.
        if not copy:
            self._open_writer()._lent.append(values)
        compressor = None if codec is None else compressor_of(codec)
        if isinstance(values, DeviceArray):
            from bp5.device._supply import blocks_of

            is_as_asked = True
            for block, place, supply in blocks_of(values, position, codec):
                lend = not copy and supply is not None
                is_as_asked &= core.put(encoded, block, *place, lend, compressor, supply)
        else:
            is_as_asked = core.put(encoded, values, *position, not copy, compressor)
        if not is_as_asked:
            message = f"{title} was first stored without compression, and must stay so"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __setitem__(self, name: str, data: Any) -> None:
        """Store a number, a string, or an array that this rank holds whole."""
        if not self._plain_put(name, data, None, None):
            self.put(name, data)

    def resize(self, name: str, shape: Extents) -> None:
        """Enlarge a global array within the step. Ranks that put it must end on the same shape."""
        extents = as_extents(shape, "shape", f"variable {name!r}")
        self._open_core().resize(encode_name(name, "a variable"), extents)

    @property
    def ended(self) -> bool:
        return self._writer is None

    def _end(self) -> "Writer":
        writer = self._open_writer()
        self._writer, self._plain_put = None, not_plain
        return writer

    def commit(self) -> None:
        """Publish the step, or have the background do it. Collective."""
        writer = self._end()
        writer._core.commit()
        if writer._background is not None:
            self.operation = writer._background.watch_step(self.index, writer._lent.copy())
        # After an exception, which may be Ctrl-C, what was lent stays until a later step ends.
        writer._lent.clear()

    def abort(self, cause: str = "it aborted the step") -> None:
        """Discard the step. Collective: ranks that commit raise `AbortedError` with the cause."""
        # Before the step ends here: if this failed later, the core would be left within the step.
        text = str(cause).encode(errors="backslashreplace")
        writer = self._end()
        writer._core.abort(text)
        writer._lent.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if self._writer is None:
            return
        if kind is None:
            self.commit()
        elif not self._writer.closed:
            self.abort(_describe(kind, error))

    def __repr__(self) -> str:
        return f"<bp5.StepWriter {self.index}{' (ended)' if self._writer is None else ''}>"


def _describe(kind: type[BaseException], error: BaseException | None) -> str:
    import traceback

    return "".join(traceback.format_exception_only(kind, error)).strip()
