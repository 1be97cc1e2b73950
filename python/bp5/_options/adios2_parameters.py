"""ADIOS2's engine and operator parameters, in bp5's terms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from bp5._base.arguments import BOOLEAN_WORDS, byte_count, suggestion
from bp5._base.errors import UnsupportedError, warn
from bp5._codecs import KINDS, Codec


def _boolean(text: str) -> bool:
    if text.lower() not in BOOLEAN_WORDS:
        raise ValueError("it is neither On nor Off")
    return BOOLEAN_WORDS[text.lower()]


ADIOS2_ENGINES = dict.fromkeys(("", "bp5", "bp4", "bp3", "bpfile", "file", "filestream"), "bp5")
ADIOS2_ENGINES |= {"null": "null", "nullcore": "null", "hdf5": "hdf5", "sst": "sst"}

# MaxShmSize is a limit, often of gigabytes, while shm_size is allocated.
_ENOUGH_SHM = 2**26

# Each with the modes to which it applies, bp5's option, and the way to read its text.
_Table: TypeAlias = dict[str, tuple[str, str, Callable[[str], Any]]]
_OPTIONS: _Table = {
    "AggregationType": (
        "wxa",
        "aggregation",
        lambda text: None if text.lower() == "auto" else text,
    ),
    "AggregatorRatio": ("wxa", "ranks_per_aggregator", int),
    "SubStreams": ("wxa", "aggregators", int),
    "NumAggregators": ("wxa", "aggregators", int),
    "StripeSize": ("wxa", "alignment", lambda text: byte_count("it", text)),
    "MaxShmSize": ("wxa", "shm_size", lambda text: min(byte_count("it", text), _ENOUGH_SHM)),
    "AsyncWrite": ("wxa", "async_write", lambda t: t.lower() in ("guided", "naive") or _boolean(t)),
    "FlattenSteps": ("wxa", "flatten_steps", _boolean),
    "Profile": ("wxa", "profile", _boolean),
    "NumSubFiles": ("wxa", "subfiles", int),
    "StatsLevel": ("wxa", "stats", lambda text: int(text) > 0),
    "AppendAfterSteps": ("a", "keep_steps", int),
    "SelectSteps": ("r", "steps", str),
    "OpenTimeoutSecs": ("r", "timeout", float),
    "Threads": ("rwxa", "threads", int),
}
_DISTRIBUTIONS = {"alltoall": "all", "roundrobin": "round_robin", "ondemand": "on_demand"}
# The same for the engine SST alone.
_STREAM_OPTIONS: _Table = {
    "RendezvousReaderCount": ("wxa", "readers", int),
    "QueueLimit": ("wxa", "queue_limit", int),
    "QueueFullPolicy": ("wxa", "queue_full", str),
    "StepDistributionMode": ("wxa", "distribution", lambda t: _DISTRIBUTIONS.get(t.lower(), t)),
    "NetworkInterface": ("wxa", "address", str),
    "ControlInterface": ("wxa", "address", str),
    "DataInterface": ("wxa", "address", str),
}
# By engine: those of its own that bp5 cannot honour.
_LACKING = {
    "sst": ("AlwaysProvideLatestTimestep", "FirstTimestepPrecious", "ReserveQueueLimit"),
    "hdf5": ("H5ChunkDim", "H5ChunkVars", "H5CollectiveMPIO", "IdleH5Writer"),
}
_WITHOUT_EFFECT = """
    AsyncOpen BeginStepPollingFrequencySecs BufferChunkSize BufferGrowthFactor
    BufferVType BurstBufferDrain BurstBufferPath BurstBufferVerbose CollectiveMetadata DirectIO
    DirectIOAlignBuffer DirectIOAlignOffset FlushStepsCount GrowthFactor IgnoreFlattenSteps
    InitialBufferSize MaxBufferSize MaxOpenFilesAtOnce MetadataThreads MinDeferredSize NodeLocal
    OneLevelGatherRanksLimit ProfileUnits ReaderShortCircuitReads StatsBlockSize StreamReader
    UseOneTimeAttributes UseSelectiveMetadataAggregation Verbose
    AsyncTasks CompressionMethod ControlModule ControlTransport CPCommPattern DataTransport
    MarshalMethod RegistrationMethod SpecAutoNodeThreshold SpeculativePreloadMode WANDataTransport
""".split()  # noqa: SIM905
_OPERATOR_PARAMETERS_WITHOUT_EFFECT = frozenset(
    ("backend", "blocksize", "nthreads", "threshold", "verbosity", "workfactor")
)


def warn_ignored(fault: str) -> None:
    warn(f"{fault} (it is ignored)", UserWarning)


def known_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The engine's, by their names in lower case."""
    given = {name.lower(): value for name, value in parameters.items()}
    known = [*_OPTIONS, *_STREAM_OPTIONS, *chain(*_LACKING.values()), *_WITHOUT_EFFECT]
    for name in sorted(given.keys() - {name.lower() for name in known}):
        warn_ignored(f"unknown ADIOS2 parameter {name!r}{suggestion(name, known)}")
        del given[name]
    return given


def adios2_options(
    parameters: Mapping[str, Any], mode: str, ranks: int = 1, *, engine: str = "bp5"
) -> dict[str, Any]:
    """The options of `bp5.open` that ADIOS2's engine parameters amount to, in any letter case."""
    given = {n: str(value).strip() for n, value in known_parameters(parameters).items()}
    options = {}
    for name in _LACKING.get(engine.lower(), ()):
        if BOOLEAN_WORDS.get(given.get(name.lower(), "0").lower(), True):
            warn_ignored(f"bp5's {engine.upper()} engine has no {name}")
    table = _OPTIONS | _STREAM_OPTIONS if engine.lower() == "sst" else _OPTIONS
    for name, (modes, option, parse) in table.items():
        if (text := given.get(name.lower())) is not None:
            try:
                value = parse(text)
            except ValueError as error:
                raise ValueError(f"{name} cannot be {text!r}: {error}") from None
            if mode in modes:
                options[option] = value
    if (ratio := options.pop("ranks_per_aggregator", 0)) > 0 and not options.get("aggregators"):
        options["aggregators"] = max(1, ranks // ratio)
    for count in options.keys() & {"subfiles", "aggregators"}:
        # ADIOS2 takes 0 for its default, and cuts a count that is too high.
        options[count] = min(options[count], ranks) or None
    return options


def adios2_codec(operator: str, parameters: Mapping[str, Any]) -> Codec:
    """The codec that an ADIOS2 operator with these parameters amounts to."""
    given = {name.lower(): str(value).lower() for name, value in parameters.items()}
    if operator.lower() not in KINDS:
        raise UnsupportedError(f"bp5 has no operator {operator!r}, only {', '.join(KINDS)}")
    codec = KINDS[operator.lower()]._from_adios2(given)
    if "chunk_size" in given:  # bp5's own.
        codec = replace(codec, chunk_size=given.pop("chunk_size"))  # type: ignore[type-var]
    for name in given.keys() - _OPERATOR_PARAMETERS_WITHOUT_EFFECT:
        warn_ignored(f"the operator {operator} has no parameter {name!r}")
    return codec
