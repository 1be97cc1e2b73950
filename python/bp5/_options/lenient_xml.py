"""XML as leniently as ADIOS2 reads it: any comments, and anything before or after the root."""

import json
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, SubElement


def text_of(content: bytes) -> str:
    """In the encoding that an XML declaration names, or else in Unicode."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", content, re.IGNORECASE)
    try:
        return content.decode(
            declared[1].decode() if declared else json.detect_encoding(content), "replace"
        )
    except LookupError as error:
        raise ValueError(error) from None


class _TreeParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("")]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        self.open.append(SubElement(self.open[-1], tag, values))

    def handle_endtag(self, tag: str) -> None:
        if len(self.open) == 1 or self.open.pop().tag != tag:
            raise ValueError(f"mismatched tag </{tag}>: line {self.getpos()[0]}")


def parse_xml(content: bytes, root: str) -> Element:
    """The first element of that name at the top. Names come in lower case."""
    parser = _TreeParser()
    try:
        parser.feed(text_of(content))
        parser.close()
    except AssertionError as error:  # So html.parser reports a damaged declaration.
        raise ValueError(error) from None
    document, *unclosed = parser.open
    if unclosed:
        raise ValueError(f"it ends before </{unclosed[-1].tag}>: line {parser.getpos()[0]}")
    if (found := document.find(root)) is None:
        actual = f"<{document[0].tag}>" if len(document) else "missing"
        raise ValueError(f"its root is {actual}, not <{root}>")
    return found
