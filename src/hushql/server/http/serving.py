"""Opens the data set and the socket, and runs the HTTP server."""

import ipaddress
import socket
import ssl
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing, nullcontext
from pathlib import Path

import uvicorn

from hushql.core.ledger import Ledger
from hushql.core.ledger.analysts import Analysts
from hushql.dataset import Dataset, Opened, followed
from hushql.engines.opening import open_engine
from hushql.errors import Error
from hushql.policy import Policy, load
from hushql.server.http.app import make_app
from hushql.server.limits import Limits
from hushql.server.pgwire.port import serving
from hushql.server.service import Service


def serve(
    policy: Path | Policy,
    host: str,
    port: int,
    certificate: Path | None,
    key: Path | None,
    limits: Limits,
    tell: Callable[[str], None],
    pg_port: int | None = None,
    on_open: Callable[[Opened], None] = lambda _: None,
) -> None:
    """Serves until it is stopped. If `policy` is a path, each request follows that file's current contents."""
    tls = _tls(certificate, key)
    with (
        closing(open_dataset(policy)) as dataset,
        _listening(host, port, "--port") as listener,
        nullcontext() if pg_port is None else _listening(host, pg_port, "--pg-port") as pg_listener,
    ):
        analysts, service = Analysts(dataset.latest.ledger), Service(dataset, limits)
        analysts.count_interrupted()
        on_open(dataset.latest)
        address, port = listener.getsockname()[:2]
        if warning := exposure_warning(address, bool(certificate)):
            tell(warning)
        if all(each.revoked for each in analysts.all()):
            tell("Note: nobody can sign in yet. Run `hushql analyst add NAME --epsilon E`.")
        config = uvicorn.Config(
            make_app(service),
            ssl_certfile=certificate,
            ssl_keyfile=key,
            lifespan="on",
            ws="none",
            log_level="warning",
            server_header=False,
            proxy_headers=False,
        )
        host = f"[{host}]" if ":" in host else host
        if pg_listener:
            tell(f"SQL clients can connect to postgresql://{host}:{pg_listener.getsockname()[1]}/hushql")
        tell(f"Serving on http{'s' * bool(certificate)}://{host}:{port}. Ctrl-C stops.")
        _Server(config, serving(service, pg_listener, tls) if pg_listener else nullcontext()).run([listener])


class _Server(uvicorn.Server):
    """Runs the second port on its own event loop, so that the two can share the service's slots."""

    def __init__(self, config: uvicorn.Config, second_port: AbstractAsyncContextManager[None]) -> None:
        super().__init__(config)
        self._second_port = second_port

    async def main_loop(self) -> None:
        async with self._second_port:
            await super().main_loop()


def open_dataset(policy: Path | Policy) -> Dataset:
    file = None
    if isinstance(policy, Path):
        file, policy = followed(policy), load(policy)
    return Dataset(Opened(policy, open_engine(policy, {}), Ledger.for_policy(policy), file))


def exposure_warning(address: str, has_tls: bool) -> str | None:
    if has_tls or ipaddress.ip_address(address).is_loopback:
        return None
    return "Warning: other machines can reach this server, and without --certificate they can read tokens and answers."


def _tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if key and not certificate:
        raise Error("--key needs --certificate.")
    if not certificate:
        return None
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key, password="")
        return context
    except OSError:
        raise Error(
            f"{certificate} cannot be loaded. Give a PEM certificate, and its unencrypted key as --key."
        ) from None


def _listening(host: str, port: int, option: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise Error(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or {option}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
