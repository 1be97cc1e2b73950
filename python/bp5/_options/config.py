"""Options from a file: bp5's TOML, or ADIOS2's XML or YAML."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from bp5._base.arguments import choice, suggestion
from bp5._base.errors import UnsupportedError, warn
from bp5._codecs import KINDS, CodecChoice, Compression
from bp5._options.adios2_config import IoConfig, parse_ios
from bp5._options.adios2_parameters import ADIOS2_ENGINES, adios2_codec, adios2_options
from bp5._options.options import names_for

_SETTABLE = (names_for("r") | names_for("w")) - {"config", "group", "events"}


def configured_options(
    config: str | os.PathLike[str], group: str | None, mode: str, ranks: int
) -> dict[str, Any]:
    """What the file says about `group`, less the options that do not apply to `mode`."""
    path = Path(config)
    suffix = choice("the suffix of config", path.suffix, (".toml", ".xml", ".yaml", ".yml"))
    content = path.read_bytes()
    try:
        if suffix == ".toml":
            options = _from_toml(content, group)
        else:
            options = _from_adios2(parse_ios(content, suffix), group, mode, ranks)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    options.pop("atomic" if mode == "a" else "keep_steps", None)
    return {name: value for name, value in options.items() if name in names_for(mode)}


def _warn_if_misspelt(group: str | None, known: Collection[str]) -> None:
    if group is not None and group not in known and (hint := suggestion(group, known)):
        warn(f"the configuration has no group {group!r}{hint}", UserWarning)


def _from_toml(content: bytes, group: str | None) -> dict[str, Any]:
    common = tomllib.loads(content.decode("utf-8-sig"))
    groups = {
        name: common.pop(name)
        for name, value in list(common.items())
        if isinstance(value, dict) and name != "compression"
    }
    for table in (common, *groups.values()):
        for name in table.keys() - _SETTABLE:
            raise ValueError(f"unknown option {name!r}{suggestion(name, _SETTABLE)}")
        if "compression" in table:
            table["compression"] = _compression(table["compression"])
    _warn_if_misspelt(group, groups)
    options: dict[str, Any] = common | groups.get(group or "default", {})
    return options


def _compression(value: Any) -> Compression:
    if not isinstance(value, dict) or isinstance(value.get("type"), str):
        return _codec(value)
    return {pattern: _codec(codec) for pattern, codec in value.items()}


def _codec(value: Any) -> CodecChoice:
    codec: CodecChoice = value
    if isinstance(value, dict):
        settings = dict(value)
        codec = KINDS[choice("a codec's type", settings.pop("type", None), KINDS)](**settings)
    return codec


def _from_adios2(
    ios: Mapping[str, IoConfig], group: str | None, mode: str, ranks: int
) -> dict[str, Any]:
    _warn_if_misspelt(group, ios)
    io = next(iter(ios.values())) if group is None and len(ios) == 1 else ios.get(group or "")
    if io is None:
        return {}
    if io.engine.lower() not in ADIOS2_ENGINES:
        raise UnsupportedError(
            f"bp5 has no {io.engine} engine; SST streams, and files can be followed"
        )
    options = adios2_options(io.parameters, mode, ranks, engine=io.engine)
    options["engine"] = ADIOS2_ENGINES[io.engine.lower()]
    if mode != "r" and io.operations:
        from glob import escape

        codecs = {escape(name): adios2_codec(kind, given) for name, kind, given in io.operations}
        if len(codecs) < len(io.operations):
            raise UnsupportedError("BP5 takes one operator per variable")
        options["compression"] = codecs
    return options
