"""What is said when another library, or a private name of it, is missing."""

import pytest

from bp5._base.extras import private_name

WITHOUT = """
import sys, bp5
sys.modules.update(dict.fromkeys(["pandas", "dask", "xarray"]))
with bp5.open(sys.argv[1], "w") as out, out.step() as step:
    step["a"] = [1, 2]
run = bp5.open(sys.argv[1])
for call in (
    lambda: bp5.to_dask(run["a"]),
    lambda: bp5.query(run, "a > 1").to_df(),
    lambda: bp5.from_xarray(None, sys.argv[1]),
):
    try:
        call()
    except ImportError as error:
        print(error)
"""


def test_a_missing_extra_gives_one_line_with_the_command(python, path):
    commands = [line.partition("run: ")[2] for line in python(WITHOUT, path).splitlines()]
    assert commands == [f"pip install '.[{extra}]'" for extra in ("dask", "pandas", "xarray")]


@pytest.mark.parametrize(("module", "name"), [("numpy", "_gone"), ("numpy._gone", "name")])
def test_a_private_name_that_has_gone_is_named(module, name):
    with pytest.raises(ImportError, match=rf"plots needs {module}\.{name}, which numpy \d.* lacks"):
        private_name(module, name, "plots")
