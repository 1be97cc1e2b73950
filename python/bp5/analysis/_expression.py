"""Parses the text of a query into a tree. Nothing in it is ever run as code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple, NoReturn, TypeAlias

_TOKEN = re.compile(
    r"""(?P<symbol><=|>=|==|!=|&&|\|\||[<>=()&|~!])
      | (?P<quoted>"[^"]*"|'[^']*'|`[^`]*`)
      | (?P<word>[^\s<>=!()&|~"'`]+)
      | (?P<stray>\S)""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[+-]?((\d+(_\d+)*\.?\d*|\.\d+)(e[+-]?\d{1,6})?|inf)", re.I | re.ASCII)
_SPELLINGS = {"&": "and", "&&": "and", "|": "or", "||": "or", "~": "not", "!": "not", "=": "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_DEEPEST = 50


@dataclass(frozen=True)
class Comparison:
    name: str
    operator: str
    """``<``, ``<=``, ``>``, ``>=`` or ``==``. None of them holds for NaN."""
    number: Decimal


@dataclass(frozen=True)
class Combination:
    operator: str
    """``and``, ``or``, or ``not`` with one part."""
    parts: "tuple[Condition, ...]"


Condition: TypeAlias = Comparison | Combination
Outcome: TypeAlias = tuple[Any, Any]
"""Where a condition can be true, and where it can be false."""


def parse(text: str) -> Condition:
    return _Parser(text).whole()


def names_in(condition: Condition) -> list[str]:
    """In the order of their first mention."""
    if isinstance(condition, Comparison):
        return [condition.name]
    return list(dict.fromkeys(name for part in condition.parts for name in names_in(part)))


def evaluate(condition: Condition, compare: Callable[[Comparison], Outcome]) -> Outcome:
    if isinstance(condition, Comparison):
        return compare(condition)
    outcomes = (evaluate(part, compare) for part in condition.parts)
    if condition.operator == "not":
        true, false = next(outcomes)
        return false, true
    if condition.operator == "and":
        return reduce(lambda a, b: (a[0] & b[0], a[1] | b[1]), outcomes)
    return reduce(lambda a, b: (a[0] | b[0], a[1] & b[1]), outcomes)


class _Token(NamedTuple):
    kind: str
    """``name``, ``number``, ``end``, or the operator itself."""
    text: str
    column: int


class _Term(NamedTuple):
    name: str
    is_absolute: bool


def _token(match: re.Match[str]) -> _Token:
    text, column = match[0], match.start() + 1
    if match.lastgroup == "quoted":
        return _Token("name", text[1:-1], column)
    if match.lastgroup == "word" and text not in ("and", "or", "not"):
        return _Token("number" if _NUMBER.fullmatch(text) else "name", text, column)
    return _Token(_SPELLINGS.get(text, text), text, column)


def _negated(condition: Condition) -> Condition:
    return Combination("not", (condition,))


def _compared(term: _Term, operator: str, number: Decimal) -> Condition:
    if operator == "!=":
        return _negated(_compared(term, "==", number))
    if not term.is_absolute:
        return Comparison(term.name, operator, number)
    if operator == "==":
        return Combination("and", (_compared(term, ">=", number), _compared(term, "<=", number)))
    sides = (
        Comparison(term.name, operator, number),
        Comparison(term.name, _MIRRORED[operator], number.copy_negate()),
    )
    return Combination("or" if ">" in operator else "and", sides)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        self._tokens = [*map(_token, _TOKEN.finditer(text)), _Token("end", "", 0)]

    def whole(self) -> Condition:
        condition = self._either(0)
        self._take("end", "'and', 'or' or the end")
        return condition

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _skip(self, kind: str) -> bool:
        found = self._next.kind == kind
        self._position += found
        return found

    def _take(self, kind: str, wanted: str) -> str:
        token = self._next
        if not self._skip(kind):
            self._fail(wanted)
        return token.text

    def _fail(self, wanted: str) -> NoReturn:
        token = self._next
        found = "its end" if token.kind == "end" else f"{token.text!r} at column {token.column}"
        raise ValueError(f"the query {self._text!r} needs {wanted} in place of {found}")

    def _joined(self, word: str, part: Callable[[], Condition]) -> Condition:
        parts = [part()]
        while self._skip(word):
            parts.append(part())
        return Combination(word, tuple(parts)) if len(parts) > 1 else parts[0]

    def _either(self, depth: int) -> Condition:
        return self._joined("or", lambda: self._joined("and", lambda: self._single(depth)))

    def _single(self, depth: int) -> Condition:
        if depth > _DEEPEST:
            raise ValueError(f"the query is nested more than {_DEEPEST} deep")
        if self._skip("not"):
            return _negated(self._single(depth + 1))
        if self._skip("("):
            condition = self._either(depth + 1)
            self._take(")", "')'")
            return condition
        if (name := self._call("isnan")) is not None:
            return _negated(Comparison(name, "<=", Decimal("inf")))
        return self._chain()

    def _call(self, function: str) -> str | None:
        """The variable that `function` is applied to, if that call comes next."""
        if self._next.text != function or self._tokens[self._position + 1].kind != "(":
            return None
        self._position += 2
        name = self._take("name", "a variable")
        self._take(")", "')'")
        return name

    def _term(self, wanted: str) -> _Term:
        if (name := self._call("abs")) is not None:
            return _Term(name, is_absolute=True)
        return _Term(self._take("name", wanted), is_absolute=False)

    def _operator(self) -> str:
        operator = self._next.kind
        if operator not in _MIRRORED:
            self._fail("one of < <= > >= == !=")
        self._position += 1
        return operator

    def _chain(self) -> Condition:
        """``T > 1``, ``1 < T`` or ``1 < T < 2``."""
        parts = []
        if self._next.kind == "number":
            number, operator = self._number(), self._operator()
            term = self._term("a variable")
            parts.append(_compared(term, _MIRRORED[operator], number))
        else:
            term = self._term("a variable or a number")
        if not parts or self._next.kind in _MIRRORED:
            parts.append(_compared(term, self._operator(), self._number()))
        return Combination("and", tuple(parts))

    def _number(self) -> Decimal:
        if self._next.text.lower() == "nan":
            raise ValueError("nothing equals NaN: write isnan(NAME) to find it")
        return Decimal(self._take("number", "a number"))
