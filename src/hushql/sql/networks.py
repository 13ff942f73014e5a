"""PostgreSQL's functions of network addresses, over the text that an `inet` is read as: 10.1.2.3 or 10.1.0.0/16."""

from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network

from hushql.algebra.build import all_of, call, cast, present, when
from hushql.algebra.expressions import Expression, Literal, TypeMismatch
from hushql.algebra.types import INTEGER, TEXT
from hushql.sql.typer import Typer

_WITH_DOTS = IPv6Network("::/80")
"""These addresses may be printed with an IPv4 address as their last 32 bits."""


def _host(typer: Typer, address: Expression) -> Expression:
    return typer.call("split_part", address, "/", 1)


def _family(typer: Typer, address: Expression) -> Expression:
    address = typer.shared(address)
    return when(typer.call("contains", address, ":"), 6, when(present(address), 4))


def _masklen(typer: Typer, address: Expression) -> Expression:
    address = typer.shared(address)
    whole = call("subtract", call("multiply", _family(typer, address), 48), 160)
    return call("coalesce", cast(typer.call("split_part", address, "/", 2), INTEGER), whole)


def _within(or_equal: bool) -> Callable[[Typer, Expression, Expression], Expression]:
    def test(typer: Typer, address: Expression, network: Expression) -> Expression:
        outer, address = _network(typer.folded(network)), typer.shared(address)
        host = typer.shared(_host(typer, address))
        tests = [
            call("eq", _family(typer, address), outer.version),
            call("le" if or_equal else "lt", outer.prefixlen, _masklen(typer, address)),
        ]
        ends = (each.exploded.replace(":", ".").split(".") for each in (outer[0], outer[-1]))
        for place, (low, high) in enumerate(zip(*ends, strict=True)):
            if place * (8 if outer.version == 4 else 16) < outer.prefixlen:
                part = _group(host, place) if outer.version == 6 else call("split_part", host, ".", place + 1)
                padded = typer.shared(call("right", call("concat", "0000", part), 4))
                tests += [call("le", low.zfill(4), padded), call("le", padded, high.zfill(4))]
        return all_of(tests)

    return test


def _network(value: Expression) -> IPv4Network | IPv6Network:
    if not (isinstance(value, Literal) and value.type == TEXT):
        raise TypeMismatch("it takes an address and a constant network", "Write ip << '10.0.0.0/8'.")
    try:
        network = ip_network(str(value.value).strip(), strict=False)
    except ValueError:
        raise TypeMismatch(f"{str(value.value)[:50]!r} is not a network", "Write one such as '10.0.0.0/8'.") from None
    if isinstance(network, IPv6Network) and network.prefixlen > 96 and network.subnet_of(_WITH_DOTS):
        raise TypeMismatch("this network is one of IPv4 addresses inside IPv6", "Use =, or host(…) LIKE '::ffff:10.%'.")
    return network


def _group(host: Expression, place: int) -> Expression:
    """One of the eight groups of an IPv6 address, or no text if :: stands for it. An IPv4 tail counts as two."""
    host = when(call("contains", host, "."), call("concat", host, ":0"), host)
    before, after = (call("split_part", host, "::", side) for side in (1, 2))
    return call("concat", call("split_part", before, ":", place + 1), call("split_part", after, ":", place - 8))


NETWORK_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "host": _host,
    "family": _family,
    "masklen": _masklen,
    "network_sub": _within(or_equal=False),
    "network_subeq": _within(or_equal=True),
}
