"""xarray datasets to write."""

import numpy as np
import xarray as xr

DTYPES = ["f8", "f4", "i2", "i8", "u1", "?", "c16", "M8[ns]", "m8[ns]", "U", "O", "packed"]


def climate(hours=range(4)):
    """With a packed field that has a missing cell, a field without steps, and texts."""
    time = np.datetime64("2020-01-01", "ns") + np.array(hours, "m8[h]")
    warmth = 280 + np.add.outer(np.array(hours, float), np.arange(6.0).reshape(2, 3))
    warmth[:, 0, 1] = np.nan
    dataset = xr.Dataset(
        {
            "T": (("time", "lat", "lon"), warmth, {"units": "K"}),
            "height": (("lat", "lon"), np.arange(6, dtype="f4").reshape(2, 3)),
            "rain": (("station", "time"), np.outer([1, 2], hours)),
            "remark": ("time", [f"hour {hour}" for hour in hours]),
        },
        {
            "time": time,
            "lat": [0.0, 60],
            "lon": [0, 10, 20],
            "station": ["Köln", "Oslo"],
            "level": 2,
        },
        {"title": "A test", "levels": [1, 2]},
    )
    dataset["T"].encoding = {
        "dtype": "i2", "scale_factor": 0.25, "add_offset": 280.0, "_FillValue": np.int16(-32768),
    }  # fmt: skip
    return dataset


def _random_variable(rng, sizes, dims, dtype):
    shape = tuple(sizes[dim] for dim in dims)
    numbers, encoding = rng.integers(0, 100, shape), {}
    is_missing = rng.random(shape) < 0.2
    if dtype in ("U", "O"):
        values = np.char.add("é", np.asarray(numbers).astype("U")).astype(dtype)
    elif dtype == "packed":
        values = np.where(is_missing, np.nan, numbers / 2 + 10)
        encoding = {"dtype": "i2", "scale_factor": 0.5, "add_offset": 10.0, "_FillValue": -99}
    elif dtype[0] in "Mm":
        ticks = np.asarray(numbers * rng.choice([1, 10**6, 3600 * 10**9])).astype(dtype)
        values = np.where(is_missing, np.array("NaT", dtype), ticks)
    else:
        values = np.asarray(numbers).astype(dtype)
        if dtype[0] == "f":
            values = np.where(is_missing, np.nan, values).astype(dtype)
            encoding = [{}, {"_FillValue": -999.0}, {"_FillValue": None}][rng.integers(3)]
    attrs = {"long_name": "naïve", "valid": np.array([1.5, 2]), "count": 3, "kinds": ["a", "b"]}
    return xr.Variable(
        dims, values, {k: v for k, v in attrs.items() if rng.random() < 0.3}, encoding
    )


def random_dataset(seed):
    """A dataset, and the dimension of its steps or None."""
    rng = np.random.default_rng(seed)
    sizes = {dim: int(rng.integers(1, 4)) for dim in ("time", "y", "x", "größe")}

    def variable():
        dims = tuple(map(str, rng.permutation(list(sizes))[: rng.integers(4)]))
        return _random_variable(rng, sizes, dims, str(rng.choice(DTYPES)))

    dataset = xr.Dataset({f"v{n}": variable() for n in range(rng.integers(1, 6))})
    for dim in list(dataset.dims):
        ascending = np.arange(sizes[dim])
        kinds = [
            None,
            ascending * 0.5,
            ascending.astype("U"),
            ascending.astype("M8[h]").astype("M8[ns]"),
        ]
        if (values := kinds[rng.integers(4)]) is not None:
            dataset.coords[dim] = values
    if rng.random() < 0.5:
        dataset.coords["aside"] = variable()
    dataset.attrs = {"seed": seed, "history": "made up"}
    return dataset, "time" if "time" in dataset.dims and rng.random() < 0.8 else None
