"""Joining a Ray cluster. Given some addresses, Ray would start a cluster instead, and those are refused."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ...tools.errors import InputError

ADDRESS = re.compile(r"(?:ray://)?(?P<host>[\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})")
CONNECT_SECONDS = 10


@contextmanager
def joined(address: str) -> Iterator[None]:
    # Ray reads this variable in place of `auto`, so it must pass the same test.
    address = (os.environ.get("RAY_ADDRESS") or address) if address == "auto" else address
    parts = ADDRESS.fullmatch(address)
    if address != "auto" and not (parts and int(parts["port"]) < 2**16):
        raise InputError(
            f"{address!r} is not the address of a running Ray cluster, and a batch never starts one. "
            "Give HOST:PORT, ray://HOST:PORT or auto, or leave out --ray to work in this process."
        )
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs Ray. Install it with: pip install ".[ray]" in PhyRPR\'s clone.') from None
    try:
        if parts:
            # Ray itself would go on trying for minutes.
            socket.create_connection((parts["host"].strip("[]"), int(parts["port"])), CONNECT_SECONDS).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"The Ray cluster at {address} cannot be joined: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()
