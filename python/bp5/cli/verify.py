"""``bp5 verify``."""

import dataclasses
from collections import Counter

import click

import bp5
from bp5._base.location import Location
from bp5._base.patterns import check_pattern, is_file_based, is_pattern, members_of, with_extension
from bp5.cli._describe import count_text
from bp5.cli._errors import CommandError, describe_error
from bp5.cli._export import write_json
from bp5.cli._options import json_option
from bp5.cli._paths import find_dataset, find_patterns, typed_place
from bp5.cli._series import find_series
from bp5.cli._terminal import printable, progress_bar

_MOST_OF_A_SEVERITY = 20


@click.command
@click.argument("path")
@json_option
def verify(*, path: str, as_json: bool) -> None:
    """Check a dataset's structure, checksums and consistency.

    It reads everything and changes nothing. The exit status is 1 if a check fails. PATH may also be
    the pattern or the folder of a file-based series: then each member is checked.

    Example: bp5 verify run.bp
    """
    place, members = _find_members(path)
    if not (_verify_series(place, members, as_json) if members else _verify_one(place, as_json)):
        raise SystemExit(1)


def _find_members(typed: str) -> tuple[Location, dict[int, Location]]:
    """A pattern and its members by iteration, or a single dataset and none."""
    from bp5.openpmd import backend_of

    if not find_patterns(typed) or (pattern := find_series(typed)) is None:
        return find_dataset(typed), {}
    check_pattern(pattern)
    if not is_file_based(pattern := with_extension(pattern)):
        return pattern, {}
    members: dict[int, Location] = dict(members_of(pattern))
    if not members:
        raise CommandError(f"no dataset matches {pattern}")
    if backend := backend_of(members[min(members)]):
        raise CommandError(f"{pattern} is {backend}, which has no checksums: only BP is verified")
    if len(members) == 1 and not is_pattern(typed_place(typed)):
        return members.popitem()[1], {}  # A folder with one dataset stands for that dataset.
    return pattern, members


def _verify_one(path: Location, as_json: bool) -> bool:
    result = _checked(path, "Verifying")
    if as_json:
        write_json(_document(result))
    else:
        _print_findings(result)
    return result.ok


def _verify_series(pattern: Location, members: dict[int, Location], as_json: bool) -> bool:
    documents: list[dict[str, object]] = []
    for position, (index, path) in enumerate(members.items(), 1):
        try:
            result = _checked(path, f"Verifying {position} of {len(members)}")
        except (bp5.Error, OSError) as error:  # The other members still deserve their verdicts.
            cause = describe_error(error)
            documents.append({"iteration": index, "path": str(path), "ok": False, "error": cause})
            if not as_json:
                print(printable(f"{path} cannot be verified: {cause}"))
        else:
            documents.append({"iteration": index, **_document(result)})
            if not as_json:
                _print_findings(result)
    failed = sum(not document["ok"] for document in documents)
    if as_json:
        write_json({"path": str(pattern), "ok": not failed, "members": documents})
    else:
        verdict = f"is not sound: {failed} of" if failed else "is sound:"
        count = count_text(len(members), "member")
        print(printable(f"{pattern} {verdict} {count}{' failed' if failed else ''}"))
    return not failed


def _checked(path: Location, title: str) -> bp5.Verification:
    with progress_bar(title) as progress:
        return bp5.verify(path, progress=progress)


def _document(result: bp5.Verification) -> dict[str, object]:
    return dataclasses.asdict(result) | {"path": str(result.path), "ok": result.ok}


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
