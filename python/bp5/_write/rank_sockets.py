"""Connects the ranks' background threads, which must not call MPI, by TCP."""

import contextlib
import secrets
import socket
from collections.abc import Collection

from bp5._base.collective import Team
from bp5._base.errors import AbortedError

_TIMEOUT_SECONDS = 20
_SECRET_BYTES, _RANK_BYTES = 16, 8


def link_ranks(team: Team, partners: Collection[int]) -> dict[int, int]:
    """The descriptor of a socket to each partner. Collective; all raise `ConnectionError`, or none.

    A port is open only during this call, only to this machine unless a partner is on another, and
    only to those who know a secret that MPI has carried.
    """
    hosts = team.gather("naming the hosts", socket.gethostname())
    secret = team.from_root("choosing a secret", lambda: secrets.token_bytes(_SECRET_BYTES))
    callers = {rank for rank in partners if rank > team.rank}
    links: dict[int, socket.socket] = {}
    listeners: list[socket.socket] = []

    def is_near(rank: int) -> bool:
        return bool(hosts[rank] == hosts[team.rank])

    def listen() -> None:
        if callers:
            address = "127.0.0.1" if all(map(is_near, callers)) else ""
            listener = socket.create_server((address, 0), backlog=len(callers) + 16)
            listeners.append(owner.enter_context(listener))
            listener.settimeout(_TIMEOUT_SECONDS)

    def call() -> None:
        for rank in set(partners) - callers:
            address = "127.0.0.1" if is_near(rank) else hosts[rank], ports[rank]
            links[rank] = owner.enter_context(socket.create_connection(address, _TIMEOUT_SECONDS))
            links[rank].sendall(secret + team.rank.to_bytes(_RANK_BYTES))

    def answer() -> None:
        while callers - links.keys():
            link = owner.enter_context(listeners[0].accept()[0])
            link.settimeout(_TIMEOUT_SECONDS)
            greeting = link.recv(_SECRET_BYTES + _RANK_BYTES, socket.MSG_WAITALL)
            if secrets.compare_digest(greeting[:_SECRET_BYTES], secret):
                links[int.from_bytes(greeting[_SECRET_BYTES:])] = link

    with contextlib.ExitStack() as owner:
        try:
            team.each("listening", listen)
            ports = team.gather(
                "naming the ports", listeners[0].getsockname()[1] if listeners else 0
            )
            team.each("connecting", call)
            team.each("accepting connections", answer)
        except (OSError, AbortedError) as error:
            raise ConnectionError(error) from error
        for link in links.values():
            link.settimeout(None)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return {rank: link.detach() for rank, link in links.items()}
