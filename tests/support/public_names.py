"""Describes bp5's public interface. As a program, it prints that for data/public_names.json."""

import ast
import enum
import importlib
import inspect
import json
import textwrap
import typing

import click

import bp5
from bp5 import cli

MODULES = ["bp5"] + [
    f"bp5.{name}"
    for name in ("analysis", "cli", "conversion", "device", "layouts", "openpmd", "staging")
]
# Users get the other classes' objects from bp5, so their constructors are private.
CONSTRUCTED = {"Blosc", "Bzip2", "Zfp", "EventSet", "Finding", "Repair", "Verification", "Report"}
CONSTRUCTED |= {"Series", "Dataset", "ChunkInfo", "Layout", "Axis", "NodeSeconds", "Field", "Grid"}


def public_objects():
    found = {"bp5.open_staged": bp5.open_staged}
    for module in map(importlib.import_module, MODULES):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    found["bp5.analysis.xarray_backend.Backend"] = importlib.import_module(
        "bp5.analysis.xarray_backend"
    ).Backend
    return found


def _parameters(function):
    """Without `self`, and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.name not in ("self", "cls")]
    return [p.replace(annotation=p.empty) for p in named]


def _signature(function):
    return f"call{inspect.Signature(_parameters(function))}"


def _member_names(kind):
    """With those that only instances have."""
    names = set()
    for base in kind.__mro__:
        if base.__module__.split(".")[0] != "bp5":
            continue
        names |= {*vars(base), *inspect.get_annotations(base)}
        if base.__module__ != "bp5":  # Python cannot find the source of the errors.
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base)))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
                    names |= {node.attr} if isinstance(node.ctx, ast.Store) else set()
    protocols = "getitem setitem delitem iter len contains enter exit array bool float int"
    protocols = {f"__{name}__" for name in protocols.split()}
    return sorted(name for name in names if name[0] != "_" or name in protocols)


def _describe_class(name, kind):
    yield name, _signature(kind) if kind.__name__ in CONSTRUCTED else "class"
    for base in kind.__mro__[1:-1]:
        if base.__module__ in ("builtins", "bp5") or issubclass(base, Exception):
            yield f"{name} is a {base.__name__}", ""
    if issubclass(kind, enum.Enum):
        yield from ((f"{name}.{member}", "") for member in kind.__members__)
    for member in _member_names(kind):
        value = getattr(kind, member, None)
        is_method = (inspect.isfunction(value) or inspect.ismethod(value)) and member[0] != "_"
        yield f"{name}.{member}", _signature(value) if is_method else ""


def _describe_commands():
    for name in cli.COMMANDS:
        command = getattr(importlib.import_module(f"bp5.cli.{name}"), name)
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        for position, argument in enumerate(arguments):
            yield f"$ bp5 {name} #{position}", f"{argument.name} x {argument.nargs}"
        for option in command.params:
            for flag in [*option.opts, *option.secondary_opts] if option not in arguments else ():
                yield f"$ bp5 {name} {flag}", "flag" if option.is_flag else "takes a value"


def describe():
    """A text for each name. That of a function starts with "call"."""
    found = dict(_describe_commands())
    seen = {}
    for name, value in public_objects().items():
        if inspect.isclass(value) and seen.setdefault(value, name) == name:
            found.update(_describe_class(name, value))
        else:
            found[name] = _signature(value) if inspect.isfunction(value) else ""
    for mode, overload in zip("rw", typing.get_overloads(bp5.open), strict=True):
        [options] = typing.get_args(inspect.get_annotations(overload)["options"])
        found |= {f"bp5.open({mode!r}, {option}=)": "" for option in options.__optional_keys__}
    return found


if __name__ == "__main__":
    print(json.dumps(describe(), indent=0, sort_keys=True))
