"""The layers of docs/architecture.md: who may import or include whom."""

import ast
import graphlib
import re
from importlib.util import resolve_name

import pytest

from support import ROOT

CORE_FOLDERS = {
    "base": [],
    "format": ["base"],
    "storage": ["base"],
    "comm": ["base"],
    "catalog": ["base", "format", "storage"],
    "read": ["base", "format", "storage", "catalog"],
}
WRITE_FOLDERS = {
    "write/input": [],
    "write/metadata": ["write/input", "comm"],
    "write/transport": ["write/input", "storage"],
    "write/journal": ["write/input", "write/metadata", "comm", "storage", "catalog"],
}
WRITE_FOLDERS["write/blocks"] = [*WRITE_FOLDERS, "comm", "storage"]
WRITE_FOLDERS["write"] = [*WRITE_FOLDERS, "comm", "storage"]
WRITE_FOLDERS["write/background"] = [*WRITE_FOLDERS, "comm", "storage"]
CORE_FOLDERS |= {name: [*used, "base", "format"] for name, used in WRITE_FOLDERS.items()}
CORE_FOLDERS["format/sst"] = ["base", "format"]
CORE_FOLDERS["stream"] = [*CORE_FOLDERS["write"], "catalog", "format/sst"]

PYTHON_LAYERS = [
    ["_core"],
    ["_base"],
    ["_codecs", "_tasks", "_trees", "layouts"],
    ["_options", "device"],
    ["_read", "_write"],
    [""],  # The modules that lie directly in the package.
    ["adios2", "openpmd", "staging"],
    ["analysis", "conversion"],
    ["cli", "compat"],
]
LAYER_OF = {folder: n for n, folders in enumerate(PYTHON_LAYERS) for folder in folders}
# Public calls that load a higher layer on use.
UPWARD = {("bp5", f"bp5.{name}") for name in ("openpmd", "staging", "analysis", "conversion")}
UPWARD |= {("bp5._convert_on_close", "bp5")}


def module_name(file):
    return ".".join(file.relative_to(ROOT / "python").with_suffix("").parts).removesuffix(
        ".__init__"
    )


FILES = {
    module_name(file): file
    for file in (ROOT / "python/bp5").rglob("*.py*")
    if file.suffix != ".pyc"
}


def imports_of(module):
    """Also those within functions, and those for the type checker."""
    file = FILES[module]
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield name if (name := f"{source}.{alias.name}") in FILES else source


IMPORTS = {
    module: {used for used in imports_of(module) if used in FILES and (module, used) not in UPWARD}
    for module in FILES
}


def folder_of(module):
    name = [*module.split("."), ""][1]
    return name if name == "_core" or (ROOT / "python/bp5" / name).is_dir() else ""


def test_python_imports_run_in_no_circle():
    try:
        graphlib.TopologicalSorter(IMPORTS).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def may_import(module, used):
    own, other = folder_of(module), folder_of(used)
    if own == other:
        return True
    if LAYER_OF[own] > LAYER_OF[""]:  # What is built on top keeps to the public interface.
        is_private = LAYER_OF[other] >= LAYER_OF[""] and "._" in used
        if is_private or other in ("_core", "_read", "_write"):
            return False
    return LAYER_OF[other] < LAYER_OF[own]


def test_python_keeps_to_its_layers():
    pairs = [(module, used) for module in IMPORTS for used in IMPORTS[module]]
    assert sorted(pair for pair in pairs if not may_import(*pair)) == []


def test_few_modules_lie_directly_in_the_package():
    assert len(list((ROOT / "python/bp5").glob("*.py"))) <= 12


def test_the_core_keeps_to_its_layers():
    core, wrong = ROOT / "cpp/bp5", []
    for file in core.rglob("*pp"):
        own = file.parent.relative_to(core).as_posix()
        used = set(re.findall(r'#include "bp5/([\w/]+)/\w+\.hpp"', file.read_text()))
        wrong += [(file.name, folder) for folder in used - {own, *CORE_FOLDERS[own]}]
    assert wrong == []


def test_what_differs_by_system_or_processor_has_one_place():
    sources = [*(ROOT / "cpp/bp5").rglob("*.?pp"), *(ROOT / "src").glob("*.?pp")]
    conditional = {path.name for path in sources if re.search("^# *if", path.read_text(), re.M)}
    assert conditional == {"system.cpp", "processor.cpp", "processor.hpp"}
    own_calls = re.compile(r"import (ctypes|fcntl)|sched_\w+affinity|sys\.platform|/proc/")
    assert [name for name, path in FILES.items() if own_calls.search(path.read_text())] == []
