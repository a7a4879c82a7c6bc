"""Fixed host names for the fakes. Bindings and claims hold the host, and a fake's port varies."""

import os
import socket
from contextlib import contextmanager
from unittest import mock


@contextmanager
def fixed_hosts(world):
    """Resolve `shop.test` and the others to the world's fakes."""
    systems = ("qiqiao", "shop", "erp", "wms")
    ports = {f"{name}.test": getattr(world, name).port for name in systems}
    resolve = socket.getaddrinfo

    def resolve_to_fake(host, port, *rest, **options):
        address = ("127.0.0.1", ports[host]) if host in ports else (host, port)
        return resolve(*address, *rest, **options)

    with (
        mock.patch("socket.getaddrinfo", resolve_to_fake),
        mock.patch.dict(os.environ, no_proxy="*", NO_PROXY="*"),
    ):
        yield
