"""Opens the data set and the socket, and runs the HTTP server."""

import ipaddress
import socket
import ssl
from collections.abc import Callable
from contextlib import closing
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
from hushql.server.service import Service


def serve(
    policy: Path | Policy,
    host: str,
    port: int,
    certificate: Path | None,
    key: Path | None,
    limits: Limits,
    tell: Callable[[str], None],
) -> None:
    """Serves until it is stopped. If `policy` is a path, each request follows that file's current contents."""
    _check_tls(certificate, key)
    with closing(open_dataset(policy)) as dataset, _listening(host, port) as listener:
        analysts, service = Analysts(dataset.latest.ledger), Service(dataset, limits)
        analysts.count_interrupted()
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
        tell(f"Serving on http{'s' * bool(certificate)}://{f'[{host}]' if ':' in host else host}:{port}. Ctrl-C stops.")
        uvicorn.Server(config).run([listener])


def open_dataset(policy: Path | Policy) -> Dataset:
    file = None
    if isinstance(policy, Path):
        file, policy = followed(policy), load(policy)
    return Dataset(Opened(policy, open_engine(policy, {}), Ledger.for_policy(policy), file))


def exposure_warning(address: str, has_tls: bool) -> str | None:
    if has_tls or ipaddress.ip_address(address).is_loopback:
        return None
    return "Warning: other machines can reach this server, and without --certificate they can read tokens and answers."


def _check_tls(certificate: Path | None, key: Path | None) -> None:
    if key and not certificate:
        raise Error("--key needs --certificate.")
    try:
        if certificate:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError:
        raise Error(
            f"{certificate} cannot be loaded. Give a PEM certificate, and its unencrypted key as --key."
        ) from None


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise Error(f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
