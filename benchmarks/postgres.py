"""A throw-away PostgreSQL server on loopback, for tests and benchmarks."""

import glob
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

_PASSWORD = "s3cret-word"


def programs() -> Path | None:
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)]
    return next((Path(each).parent for each in found if each), None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    port: int
    password: str = _PASSWORD

    def url(self, user: str = "reader", database: str = "postgres") -> str:
        """`reader` may only select. `owner` may do anything."""
        return f"postgresql://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql: str) -> list[tuple[object, ...]]:
        import psycopg

        with psycopg.connect(self.url("owner"), autocommit=True) as connection:
            cursor = connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else []

    def load(self, files: dict[str, Path]) -> str:
        """Copies Parquet files into a new schema, and returns its name."""
        import psycopg

        schema = f"s{secrets.token_hex(4)}"
        with psycopg.connect(self.url("owner")) as connection, tempfile.TemporaryDirectory() as folder:
            connection.execute(f"CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO reader".encode())
            for name, path in files.items():
                rows, copy = duckdb.read_parquet(str(path)), Path(folder) / "rows.csv"
                columns = [(f'"{each}"', str(kind)) for each, kind in zip(rows.columns, rows.types, strict=True)]
                rows.select(", ".join(_storable(*each) for each in columns)).write_csv(str(copy), header=False)
                heading = ", ".join(f"{each} {kind.replace('DOUBLE', 'float8')}" for each, kind in columns)
                connection.execute(f"CREATE TABLE {schema}.{name} ({heading})".encode())
                with (
                    connection.cursor().copy(f"COPY {schema}.{name} FROM STDIN (FORMAT csv, FREEZE)".encode()) as sink,
                    copy.open("rb") as file,
                ):
                    while chunk := file.read(1 << 20):
                        sink.write(chunk)
                connection.execute(f"GRANT SELECT ON {schema}.{name} TO reader; ANALYZE {schema}.{name}".encode())
        return schema


def _storable(column: str, kind: str) -> str:
    if kind in ("DATE", "TIMESTAMP"):
        late, early = f"{column} > TIMESTAMP '9999-12-31 23:59:59.999999'", f"{column} < DATE '0001-01-01'"
        return f"CASE WHEN {late} THEN 'infinity' WHEN {early} THEN '-infinity' ELSE {column}::VARCHAR END"
    return f"replace({column}, chr(0), '')" if kind == "VARCHAR" else column


@contextmanager
def running(*settings: str) -> Iterator[Server]:
    """PostgreSQL refuses to run as root, so root runs it as nobody."""
    tools, server, user = programs(), Server(free_port()), "nobody" if os.geteuid() == 0 else None
    assert tools is not None
    with tempfile.TemporaryDirectory(prefix="hushql-postgres-") as folder:
        (Path(folder) / "password").write_text(server.password)
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            command = [tools / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync")
        options = (
            "listen_addresses=127.0.0.1",
            f"port={server.port}",
            "unix_socket_directories=",
            "fsync=off",
            *settings,
        )
        run("pg_ctl", "-l", "log", "-w", "-o", " ".join(f"-c {each}" for each in options), "start")
        try:
            server.execute(f"CREATE ROLE reader LOGIN PASSWORD '{server.password}'")
            server.execute("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC")
            yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
