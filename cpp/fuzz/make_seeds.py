"""Pack datasets into inputs for dataset_fuzzer.cpp, one file each."""

import argparse
import struct
from pathlib import Path

# Larger inputs slow the fuzzer down and reach no more code.
MOST_BYTES = 48 * 1024


def pack(dataset: Path) -> bytes:
    """Return the dataset's files, under the name that the fuzzer opens."""
    subfiles = dataset.with_name(dataset.name + ".dir")  # Of BP3.
    packed = b""
    for file in sorted([dataset, *dataset.glob("*"), *subfiles.glob("*")]):
        if file.is_file() and file.name != "profiling.json":
            name = (
                file.relative_to(dataset.parent).as_posix().replace(dataset.name, "d.bp").encode()
            )
            contents = file.read_bytes()
            packed += struct.pack(f"<B{len(name)}sI", len(name), name, len(contents)) + contents
    return packed


def main() -> None:
    """Write a seed for each dataset that is small enough."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the seeds go")
    parser.add_argument("datasets", type=Path, nargs="+")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for dataset in arguments.datasets:
        seed = pack(dataset)
        if not seed:
            parser.error(f"{dataset} holds no files")
        if len(seed) <= MOST_BYTES:
            (arguments.folder / f"{dataset.name}.seed").write_bytes(seed)


if __name__ == "__main__":
    main()
