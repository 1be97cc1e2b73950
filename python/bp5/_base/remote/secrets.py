"""Keeps passwords and tokens out of text that users see."""

import re
from collections.abc import Iterator, Mapping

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


def login_of(head: str) -> str:
    """`head` is a URL up to its host."""
    return head.partition("://")[2].removesuffix("@")


def without_login(head: str) -> str:
    return head.partition("://")[0] + "://"


def redacted(text: str, secrets: object = None) -> str:
    """Without the logins and queries of URLs, and without any text nested in `secrets`."""
    text = _QUERY.sub("?***", _LOGIN.sub("***@", text))
    for secret in sorted(_texts_in(secrets), key=len, reverse=True):
        if len(secret) >= _LEAST_SECRET_LENGTH:
            text = text.replace(secret, "***")
    return text
