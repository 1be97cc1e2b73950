"""Names and strings as BP5 stores them."""


def encode(text: str) -> bytes:
    """UTF-8. Bytes that were no UTF-8 in a file come back as they were."""
    return text.encode(errors="surrogateescape")


def encode_name(name: object, what: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the name of {what} must be a str, not {type(name).__name__}")
    return encode(name)
