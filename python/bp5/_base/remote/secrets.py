"""Keeps passwords and tokens out of text that users see."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"\?(?:(?!::)[^\s'\"])+")
_LEAST_SECRET_LENGTH = 6
"""Shorter texts would match within ordinary words."""


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts_in(item)


def without_login(url: str) -> str:
    return _LOGIN.sub("", url)


def redacted(text: str, options: Mapping[str, Any] | None = None) -> str:
    """Without the logins and queries of URLs, and without any text from `options`."""
    text = _QUERY.sub("?***", _LOGIN.sub("***@", text))
    for secret in sorted(_texts_in(options), key=len, reverse=True):
        if len(secret) >= _LEAST_SECRET_LENGTH:
            text = text.replace(secret, "***")
    return text
