"""Operators, which are bp5's codecs."""

from collections.abc import Mapping

import bp5
from bp5._codecs import KINDS, CodecChoice
from bp5.adios2.bindings._errors import unsupported


class Operator:
    def __init__(self, kind: str, parameters: Mapping[str, str]) -> None:
        self._kind, self._parameters = kind.lower(), dict(parameters)
        if self._kind not in ("null", *KINDS):
            unsupported(f"the operator {kind!r}, only {', '.join(KINDS)} and null")

    def Type(self) -> str:
        return self._kind

    def SetParameter(self, key: str, value: str) -> None:
        self._parameters[key] = value

    def Parameters(self) -> dict[str, str]:
        return dict(self._parameters)

    def _codec(self) -> CodecChoice:
        return None if self._kind == "null" else bp5.adios2_codec(self._kind, self._parameters)
