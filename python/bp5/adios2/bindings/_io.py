"""An IO: definitions and parameters, from which engines are opened."""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import bp5
from bp5._base.collective import Communicator
from bp5._base.errors import warn
from bp5._options.adios2_config import IoConfig
from bp5._options.adios2_parameters import ADIOS2_ENGINES
from bp5.adios2.bindings._attribute import Attribute
from bp5.adios2.bindings._engine import Definitions, Engine
from bp5.adios2.bindings._enums import Mode
from bp5.adios2.bindings._errors import Null, adios2_errors, unsupported
from bp5.adios2.bindings._hdf5 import open_hdf5_reader, open_hdf5_writer
from bp5.adios2.bindings._reading import METADATA_MARK, ReadingEngine
from bp5.adios2.bindings._types import as_values, name_of_dtype
from bp5.adios2.bindings._variable import Variable, as_dims
from bp5.adios2.bindings._writing import WritingEngine

_MODES = {Mode.Write: "w", Mode.Append: "a", Mode.Read: "r", Mode.ReadRandomAccess: "r"}
_WRITER_TYPES = {"bp5": "BP5Writer", "sst": "SstWriter", "null": "NullWriter"}
_OPEN_TIMEOUTS = {"sst": 60.0, "filestream": 3600.0}
_OTHER_ENGINES = "ssc dataman dataspaces daos inline plugin mhs campaign timeseries"


@cache
def _tell_of_bp5(asked: str) -> None:
    warn(f"bp5 writes BP5 in place of {asked}, which ADIOS2 reads from 2.9 on", UserWarning)


class IO:
    def __init__(self, name: str, comm: "Communicator | None", config: IoConfig) -> None:
        self._definitions, self._comm, self._config = Definitions(name), comm, config
        self._engine_type, self._parameters = config.engine or "File", dict(config.parameters)
        self._engines: dict[str, Engine] = {}
        self._transports = len(config.transports)

    def SetEngine(self, kind: str) -> None:
        self._engine_type = kind

    def EngineType(self) -> str:
        return self._engine_type

    def SetParameter(self, key: str, value: str) -> None:
        self._parameters[key] = value

    def SetParameters(self, parameters: Mapping[str, str] | None = None) -> None:
        self._parameters.update(parameters or {})

    def Parameters(self) -> dict[str, str]:
        return dict(sorted(self._parameters.items()))

    def AddTransport(self, type: str, parameters: Mapping[str, str] | None = None) -> int:
        """Only those that write ordinary files."""
        _require_plain_files(type, parameters or {})
        self._transports += 1
        return self._transports - 1

    def DefineVariable(
        self,
        name: str,
        array: Any = "",
        shape: Sequence[int] = (),
        start: Sequence[int] = (),
        count: Sequence[int] = (),
        isConstantDims: bool = False,
        *,
        value: Any = None,
    ) -> Variable:
        """`array` or `value` gives only the type."""
        if name in self._definitions.variables:
            raise ValueError(f"variable {name!r} is already defined")
        example = as_values(array if value is None else value)
        kind = name_of_dtype(example.dtype, f"variable {name!r}")
        dims = as_dims(shape), as_dims(start), as_dims(count)
        variable = Variable(name, kind, *dims, isConstantDims)
        for target, operator, parameters in self._config.operations:
            if target == name:
                variable.AddOperation(operator, parameters)
        self._definitions.variables[name] = variable
        return variable

    def DefineDerivedVariable(self, name: str, expression: str, vartype: Any = None) -> NoReturn:
        unsupported(f"derived variables, such as {name!r}")

    def InquireVariable(self, name: str) -> Any:
        """A `Variable`, or an object that is false."""
        for contents in self._definitions.contents:
            if found := contents.variable(name):
                return found
        return self._definitions.variables.get(name) or Null(f"variable {name!r}")

    def AvailableVariables(self) -> dict[str, dict[str, str]]:
        names = set(self._definitions.variables)
        names.update(*(contents.listed_names() for contents in self._definitions.contents))
        return {name: self.InquireVariable(name)._information() for name in sorted(names)}

    def RemoveVariable(self, name: str) -> bool:
        was_there = bool(self.InquireVariable(name))
        self._definitions.variables.pop(name, None)
        for contents in self._definitions.contents:
            contents.removed_names.add(name)
        return was_there

    def RemoveAllVariables(self) -> None:
        self._definitions.variables.clear()
        for contents in self._definitions.contents:
            contents.removed_names.update(contents.names)

    def DefineAttribute(
        self, name: str, *given: Any, variable_name: str = "", separator: str = "/", **named: Any
    ) -> Attribute:
        """The value comes second, or under any of the keywords of ADIOS2's overloads."""
        value, *rest = [*named.values(), *given]
        variable_name, separator = rest + [variable_name, separator][len(rest) :]
        if variable_name and not self.InquireVariable(variable_name):
            raise ValueError(f"attribute {name!r}: there is no variable {variable_name!r}")
        attribute = Attribute(_full_name(name, variable_name, separator), value)
        known = self._definitions.attributes.setdefault(attribute.Name(), attribute)
        if not known._has_value_of(attribute):
            raise ValueError(f"attribute {known.Name()!r} is already defined, with another value")
        return known

    def InquireAttribute(self, name: str, variable_name: str = "", separator: str = "/") -> Any:
        """An `Attribute`, or an object that is false."""
        name = _full_name(name, variable_name, separator)
        for contents in self._definitions.contents:
            if name in contents.attrs and name not in contents.removed_attrs:
                return contents.attribute(name)
        return self._definitions.attributes.get(name) or Null(f"attribute {name!r}")

    def AvailableAttributes(
        self, varname: str = "", separator: str = "/"
    ) -> dict[str, dict[str, str]]:
        names, prefix = set(self._definitions.attributes), _full_name("", varname, separator)
        names.update(*(contents.listed_attrs() for contents in self._definitions.contents))
        return {
            name.removeprefix(prefix): self.InquireAttribute(name)._information()
            for name in sorted(names)
            if name.startswith(prefix)
        }

    def RemoveAttribute(self, name: str) -> bool:
        was_there = bool(self.InquireAttribute(name))
        self._definitions.attributes.pop(name, None)
        for contents in self._definitions.contents:
            contents.removed_attrs.add(name)
            contents.inquired.pop(name, None)
        return was_there

    def RemoveAllAttributes(self) -> None:
        self._definitions.attributes.clear()
        for contents in self._definitions.contents:
            contents.removed_attrs.update(contents.attrs)
            contents.inquired.clear()

    def FlushAll(self) -> None:
        for engine in self._engines.values():
            if engine and isinstance(engine, WritingEngine):
                engine.Flush()

    def Open(
        self, name: "str | os.PathLike[str]", mode: Mode | bytes, comm: "Communicator | None" = None
    ) -> Engine:
        """`mode` may be the result of `Engine.GetMetadata`. Otherwise this is collective."""
        name, chosen = os.fspath(name), {}
        if self._engines.get(name):
            raise ValueError(f"{name} is already open in the IO {self._definitions.name!r}")
        if isinstance(mode, bytes):
            if not mode.startswith(METADATA_MARK):
                raise ValueError("the metadata does not come from bp5.adios2's GetMetadata")
            chosen = {"steps": slice(int(mode.removeprefix(METADATA_MARK)))}
            mode = Mode.ReadRandomAccess
        elif comm is None:
            comm = self._comm
        if mode not in _MODES:
            raise ValueError(f"{name} cannot be opened in {mode}")
        with adios2_errors():
            engine = self._engines[name] = self._open(name, mode, comm, chosen)
        return engine

    def _open(
        self, name: str, mode: Mode, comm: "Communicator | None", chosen: dict[str, Any]
    ) -> Engine:
        asked, letter = self._engine_type.lower(), _MODES[mode]
        if asked in _OTHER_ENGINES.split():
            unsupported(f"the engine {self._engine_type}, only the BP engines, HDF5, SST and Null")
        if asked not in ADIOS2_ENGINES:
            raise ValueError(f"there is no engine {self._engine_type!r}")
        engine, like_bp4 = ADIOS2_ENGINES[asked], asked in ("bp3", "bp4")
        if engine == "bp5":
            for transport in self._config.transports:
                _require_plain_files(*transport)
        comm = comm if comm is not None and comm.size > 1 else None
        if engine == "hdf5" or (
            asked == "file" and name.endswith(".h5") and not os.path.isdir(name)
        ):
            return self._open_hdf5(name, mode, comm)
        options = bp5.adios2_options(
            self._parameters, letter, comm.size if comm else 1, engine=asked
        )
        options |= chosen | {"engine": engine, "comm": comm}
        if letter != "r":
            if like_bp4 and (comm is None or comm.rank == 0):
                _tell_of_bp5(asked.upper())
            writer = bp5.open(name, "a" if letter == "a" else "w", **options)
            return WritingEngine(self._definitions, name, _WRITER_TYPES[engine], writer, like_bp4)
        if engine == "null":
            return Engine(self._definitions, name, "NullReader")
        options.setdefault("timeout", _OPEN_TIMEOUTS.get(asked))
        return ReadingEngine(
            self._definitions,
            name,
            bp5.open(name, **options),
            comm,
            is_random=mode is Mode.ReadRandomAccess,
            like_bp4=like_bp4,
        )

    def _open_hdf5(self, name: str, mode: Mode, comm: "Communicator | None") -> Engine:
        # Only for its warnings: as in ADIOS2, the parameters of BP have no bearing here.
        bp5.adios2_options(self._parameters, _MODES[mode], engine="hdf5")
        engine: Engine
        if _MODES[mode] == "r":
            reader, finish = open_hdf5_reader(Path(name))
            is_random = mode is Mode.ReadRandomAccess
            engine = ReadingEngine(
                self._definitions, name, reader, None, is_random=is_random, like_bp4=True
            )
            engine._type = "HDF5Reader"
        else:
            writer, finish = open_hdf5_writer(Path(name), _MODES[mode], comm)
            engine = WritingEngine(self._definitions, name, "HDF5Writer", writer, like_bp4=False)
        engine._after_closing = finish
        return engine


def _require_plain_files(transport: str, parameters: Mapping[str, str]) -> None:
    given = {key.lower(): value.lower() for key, value in parameters.items()}
    library = given.get("library", "posix")
    if transport.lower() != "file" or library not in ("posix", "stdio", "fstream"):
        unsupported(f"the transport {transport!r} with the library {library!r}")


def _full_name(name: str, variable: str, separator: str) -> str:
    return f"{variable}{separator}{name}" if variable else name
