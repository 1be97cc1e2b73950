"""openPMD-api's JSON and TOML options and environment variables, in bp5's terms."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import bp5
from bp5._base.arguments import BOOLEAN_WORDS
from bp5._base.errors import warn
from bp5._codecs import Codec
from bp5._options.adios2_parameters import (
    ADIOS2_ENGINES,
    adios2_codec,
    known_parameters,
    warn_ignored,
)
from bp5.openpmd._enums import Iteration_Encoding

Options: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

_WITHOUT_EFFECT = {
    "verify_homogeneous_extents", "hint_lazy_parsing_timeout", "resizable", "rank_table", "hdf5",
    "json", "toml", "dont_warn_unused_keys", "usesteps", "schema", "modifiable_attributes",
    "use_span_based_put", "attribute_writing_ranks", "preferred_flush_target", "access_mode",
    "treat_unsupported_engine_like", "transports", "shape",
}  # fmt: skip
_PARAMETERS_FROM_ENVIRONMENT = {
    "NUM_SUBSTREAMS": "numaggregators", "BP5_NumAgg": "numaggregators",
    "BP5_NumSubFiles": "numsubfiles", "BP5_TypeAgg": "aggregationtype",
    "BP5_BufferChunkMB": "bufferchunksize", "BP5_MaxShmMB": "maxshmsize",
    "STATS_LEVEL": "statslevel", "ASYNC_WRITE": "asyncwrite", "HAVE_PROFILING": "profile",
}  # fmt: skip


def load_options(options: Options) -> dict[str, Any]:
    """A dict, JSON text, TOML text or ``@file``, with its keys in lower case."""
    if isinstance(options, str) and options.strip().startswith("@"):
        options = Path(options.strip()[1:].strip())
    if isinstance(options, os.PathLike):
        try:
            options = _parsed(Path(options).read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"{options}: {error}") from None
    elif isinstance(options, str):
        options = _parsed(options)
    if not isinstance(options or {}, Mapping):
        raise TypeError(f"options must be a dict, JSON or TOML, not {type(options).__name__}")
    lowered: dict[str, Any] = _lower_keys(options or {})
    return lowered


def _parsed(text: str) -> Any:
    return json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)


def _lower_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key).lower(): _lower_keys(item) for key, item in value.items()}
    return [_lower_keys(item) for item in value] if isinstance(value, list) else value


def _take_table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.pop(key, {})
    if not isinstance(table, dict):
        raise TypeError(f"the option {key!r} must be a table, not {table!r}")
    return table


def _warn_of_rest(*tables: dict[str, Any]) -> None:
    if unknown := sorted({key for table in tables for key in table} - _WITHOUT_EFFECT):
        warn(f"unknown openPMD options are ignored: {', '.join(unknown)}", UserWarning)


def _is_on(value: object) -> bool:
    return BOOLEAN_WORDS.get(str(value).lower(), False)


def _codec(dataset: dict[str, Any]) -> Codec | None:
    operators = dataset.pop("operators", [])
    _warn_of_rest(dataset)
    operators = operators if isinstance(operators, list) else [operators]
    if len(operators) > 1:
        raise bp5.UnsupportedError("BP5 takes one operator per variable")
    if not operators:
        return None
    operator = dict(operators[0]) if isinstance(operators[0], dict) else {}
    if not isinstance(kind := operator.get("type"), str):
        raise ValueError(f"an operator must be a table with a type, not {operators[0]!r}")
    try:
        return adios2_codec(kind, _take_table(operator, "parameters"))
    except bp5.UnsupportedError as error:  # openPMD-api also goes on without compression.
        warn_ignored(str(error))
        return None


def dataset_codec(options: Options) -> Codec | bool | None:
    """From the options of one `Dataset`: a codec, False for none, or None if they do not say."""
    if not options or options == "{}":
        return None
    top = load_options(options)
    adios2 = _take_table(top, "adios2")
    dataset = _take_table(adios2, "dataset")
    _warn_of_rest(top, adios2)
    return (_codec(dataset) or False) if "operators" in dataset else None


@dataclass
class Settings:
    encoding: Iteration_Encoding | None = None
    defer_parsing: bool = False
    use_group_table: bool = False
    is_stream: bool = False
    has_operators: bool = True
    """Whether ADIOS2's apply. One set of options may serve several backends."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """ADIOS2's engine parameters."""
    codecs: list[tuple[re.Pattern[str], Codec | None]] = field(default_factory=list)

    def codec_for(self, *paths: str) -> Codec | None:
        """`paths` are the component's, in full and within its iteration."""
        chosen = (codec for select, codec in self.codecs if any(map(select.fullmatch, paths)))
        return next(chosen, None)


def parse_options(options: Options, backend: str) -> Settings:
    top = load_options(options)
    adios2 = _take_table(top, "adios2")
    engine = _take_table(adios2, "engine")
    environment = os.environ.get
    if (chosen := str(top.pop("backend", backend)).lower()) != backend.lower():
        raise bp5.UnsupportedError(f"bp5 has no {chosen} backend for a series of this name")
    kind = str(engine.pop("type", environment("OPENPMD_ADIOS2_ENGINE", "bp5"))).lower()
    if backend == "ADIOS2" and ADIOS2_ENGINES.get(kind) not in ("bp5", "sst"):
        raise bp5.UnsupportedError(
            f"bp5 has no {kind} engine; SST streams, and files can be followed"
        )

    settings = Settings(has_operators=backend == "ADIOS2")
    settings.is_stream = backend == "ADIOS2" and kind == "sst"
    if (encoding := top.pop("iteration_encoding", None)) is not None:
        known = Iteration_Encoding.__members__
        if str(encoding).lower() not in known:
            raise ValueError(f"iteration_encoding must be one of {list(known)}, not {encoding!r}")
        settings.encoding = known[str(encoding).lower()]
    settings.defer_parsing = _is_on(
        top.pop("defer_iteration_parsing", environment("OPENPMD_DEFER_ITERATION_PARSING"))
    )
    settings.use_group_table = _is_on(
        adios2.pop("use_group_table", environment("OPENPMD2_ADIOS2_USE_GROUP_TABLE"))
    )
    for variable, parameter in _PARAMETERS_FROM_ENVIRONMENT.items():
        if value := environment(f"OPENPMD_ADIOS2_{variable}"):
            settings.parameters[parameter] = value + ("MB" if variable.endswith("MB") else "")
    settings.parameters |= known_parameters(_take_table(engine, "parameters"))

    datasets = adios2.pop("dataset", [])
    entries = datasets if isinstance(datasets, list) else [{"cfg": datasets}]
    for entry in sorted(entries, key=lambda entry: "select" not in entry):
        select = entry.get("select", ".*")
        expression = "|".join(select) if isinstance(select, list) else select
        settings.codecs.append((re.compile(expression), _codec(_take_table(entry, "cfg"))))
    _warn_of_rest(top, adios2, engine)
    return settings
