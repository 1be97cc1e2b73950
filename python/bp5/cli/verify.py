"""``bp5 verify``."""

import dataclasses
from collections import Counter

import click

import bp5
from bp5.cli._describe import count_text
from bp5.cli._export import write_json
from bp5.cli._paths import find_dataset
from bp5.cli._terminal import printable, progress_bar

_MOST_OF_A_SEVERITY = 20


@click.command
@click.argument("path")
@click.option("--json", "as_json", is_flag=True, help="Print every finding as JSON.")
def verify(*, path: str, as_json: bool) -> None:
    """Check a dataset's structure, checksums and consistency. The status is 1 if they fail.

    Example: bp5 verify run.bp
    """
    with progress_bar("Verifying") as progress:
        result = bp5.verify(find_dataset(path), progress=progress)
    if as_json:
        write_json(dataclasses.asdict(result) | {"path": str(result.path), "ok": result.ok})
    else:
        _print_findings(result)
    if not result.ok:
        raise SystemExit(1)


def _print_findings(result: bp5.Verification) -> None:
    from rich.filesize import decimal

    counts: Counter[str] = Counter()
    for finding in result.findings:
        counts[finding.severity] += 1
        if counts[finding.severity] <= _MOST_OF_A_SEVERITY:
            print(printable(str(finding)))
    for severity, count in counts.items():
        if count > _MOST_OF_A_SEVERITY:
            print(f"{severity}: {count - _MOST_OF_A_SEVERITY} more, which --json lists")
    verdict = "sound" if result.ok else "damaged" if counts["damage"] else "inconsistent"
    steps = count_text(result.steps, "step")
    summary = f"{steps}, {decimal(result.bytes_checked)} match their checksums"
    if result.bytes_unchecked:
        summary += f", {decimal(result.bytes_unchecked)} have none"
    print(printable(f"{result.path} is {verdict}: {summary}"))
