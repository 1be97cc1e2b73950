"""Names and strings as BP5 stores them."""


def encode(text: str) -> bytes:
    """UTF-8. Bytes that were no UTF-8 in a file come back as they were."""
    return text.encode("utf-8", "surrogateescape")


def lookup_key(name: object) -> bytes | None:
    """The stored form of a name, or None if nothing can have that name."""
    try:
        return encode(name) if isinstance(name, str) else None
    except UnicodeEncodeError:
        return None


def encode_name(name: object, what: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the name of {what} must be a str, not {type(name).__name__}")
    return encode(name)
