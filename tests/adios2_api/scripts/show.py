"""Prints what a call gives or raises, alike under both packages."""

import numpy as np


def text_of(value):
    if isinstance(value, np.ndarray | np.generic):
        return f"{isinstance(value, np.ndarray)} {value.dtype} {value.shape} {value.tolist()}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {text_of(value[key])}" for key in value) + "}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(text_of, value))})"
    return repr(value)


def show(label, call, *arguments, **options):
    try:
        print(f"{label}: {text_of(call(*arguments, **options))}")
    except Exception as error:
        builtin = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins")
        print(f"{label} raises {builtin.__name__}")


def describe(variable):
    names = "Name Type Sizeof ShapeID Shape Start Count Steps StepsStart BlockID SingleValue"
    for name in [*names.split(), "SelectionSize"]:
        show(f"  {name}", getattr(variable, name))
