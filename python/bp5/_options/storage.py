"""The options that describe the storage, in place of what its file system suggests."""

from typing import Any, NamedTuple, Self, TypedDict

from bp5 import _core
from bp5._base.arguments import byte_count, choice, integer


class FileSystemOptions(TypedDict, total=False):
    storage: str | None
    request_size: int | str | None
    requests_in_flight: int | None
    join_gap: int | str | None


class Storage(NamedTuple):
    """Those options, checked. None leaves one to the file system."""

    kind: str | None = None
    request_size: int | None = None
    in_flight: int | None = None
    gap: int | None = None

    @classmethod
    def of(
        cls,
        storage: Any = None,
        request_size: Any = None,
        requests_in_flight: Any = None,
        join_gap: Any = None,
        **_others: object,
    ) -> Self:
        def unless_none(check: Any, name: str, value: Any, *limits: Any) -> Any:
            return None if value is None else check(name, value, *limits)

        return cls(
            unless_none(choice, "storage", storage, ("local", "network", "nfs")),
            unless_none(byte_count, "request_size", request_size, 2**12, 2**30),
            unless_none(integer, "requests_in_flight", requests_in_flight, 1, 1024),
            unless_none(byte_count, "join_gap", join_gap, 0, 2**30),
        )

    def for_core(self) -> _core.StorageChoice:
        core = _core.StorageChoice()
        core.kind = None if self.kind is None else _core.StorageKind[self.kind]
        core.request_size, core.in_flight, core.gap = self[1:]
        return core
