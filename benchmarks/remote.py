"""Reading over HTTP at 20 ms a request, beside zarr-python and plain parallel GETs."""

import http.client
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from harness import ROOT, Cost, Figure, compare, heat, main, measure, speedup

SHAPE, CHUNK = (384, 384, 256), (64, 128, 64)  # 288 MiB of float64, in chunks of 4 MiB.
REQUEST_BYTES, IN_FLIGHT, DELAY = 2**22, 32, 0.02
SELECTIONS = {
    "whole": np.s_[...],
    "cube": np.s_[100:228, 100:228, 100:228],
    "plane 0": np.s_[200],
    "plane 1": np.s_[:, 200],
    "plane 2": np.s_[:, :, 200],
}


def field() -> np.ndarray:
    return np.random.default_rng(0).random(SHAPE)


def write(folder: Path) -> None:
    import zarr

    import bp5

    values = field()
    zarr.create_array(folder / "run.zarr", data=values, chunks=CHUNK, compressors=None)
    with bp5.open(folder / "run.bp", "w") as out, out.step() as step:
        for start in product(*map(partial(range, 0), SHAPE, CHUNK)):
            box = tuple(slice(at, at + n) for at, n in zip(start, CHUNK, strict=True))
            step.put("E", values[box], shape=SHAPE, start=start)


def read(library: str, url: str, what: str) -> Cost:
    """The time includes opening. An earlier opening has loaded the code, and made a connection."""
    import zarr

    import bp5

    def opened() -> "zarr.Array | bp5.Array":
        if library == "zarr":
            return zarr.open_array(f"{url}/run.zarr", mode="r", zarr_format=3)
        return bp5.open(f"{url}/run.bp").steps[0]["E"]

    opened()
    results = []
    cost = measure(lambda: results.append(opened()[SELECTIONS[what]]))
    if not np.array_equal(results[0], field()[SELECTIONS[what]]):
        raise AssertionError(f"{library} has read wrong values")
    return cost


def get_with_fsspec(url: str, size: int) -> Cost:
    import fsspec

    files, starts = fsspec.filesystem("http"), list(range(0, size, REQUEST_BYTES))
    files.info(url)
    stops = [start + REQUEST_BYTES for start in starts]
    ranges = [url] * len(starts), starts, stops
    return measure(lambda: files.cat_ranges(*ranges, batch_size=IN_FLIGHT, on_error="raise"))


def get_with_threads(url: str, size: int) -> Cost:
    address, own = urlsplit(url), threading.local()

    def get(start: int) -> bytes:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(address.netloc)
        headers = {"Range": f"bytes={start}-{start + REQUEST_BYTES - 1}"}
        own.connection.request("GET", address.path, headers=headers)
        return own.connection.getresponse().read()

    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        return measure(lambda: list(threads.map(get, range(0, size, REQUEST_BYTES))))


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    write(scratch)
    command = [sys.executable, ROOT / "tests/support/web_server.py", scratch, str(DELAY)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            for what in SELECTIONS:
                contenders = {
                    name: partial(heat, read, name, url, what) for name in ("bp5", "zarr")
                }
                yield speedup(
                    f"Over HTTP: {what}", *compare(contenders, rounds).values(), "zarr", 1
                )
            subfile = f"{url}/run.bp/data.0", (scratch / "run.bp/data.0").stat().st_size
            for client, get in {"fsspec": get_with_fsspec, "http.client": get_with_threads}.items():
                pair = {"bp5": partial(heat, read, "bp5", url, "whole")}
                ours, plain = compare(
                    pair | {client: partial(heat, get, *subfile)}, rounds
                ).values()
                detail = f"{ours.seconds * 1e3:.1f} ms against {plain.seconds * 1e3:.1f} ms"
                name = f"Whole, time over that of plain GETs with {client}"
                yield Figure(name, ours.seconds / plain.seconds, "x", detail, at_most=1.3)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(benchmark)
