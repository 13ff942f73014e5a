"""Runs an application's own migrations, and fills its tables. Arguments: django or superset, and a database's URL."""

import os
import random
import subprocess
import sys
import tempfile
import uuid
import warnings
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

PEOPLE, SHARED_ROWS = 300, 12
USERS = {"django": "auth_user", "superset": "ab_user"}
OWNERS, EDITORS = ("user_id", "created_by_fk"), ("changed_by_fk", "last_saved_by_fk")
CONSTRAINED = {"datasource_type": "table", "settings": "{}", "extra_data": "{}"}
"""Values for the columns whose CHECK a random one would fail."""
DJANGO_APPS = ("admin", "auth", "contenttypes", "sessions", "sites")


def migrate_django(url):
    import django
    from django.conf import settings
    from django.core.management import call_command

    database = {"ENGINE": f"django.db.backends.{url.drivername.replace('sqlite', 'sqlite3')}", "NAME": url.database}
    database |= {"USER": url.username, "PASSWORD": url.password, "HOST": url.host, "PORT": url.port}
    settings.configure(
        DATABASES={"default": database},
        INSTALLED_APPS=[
            *(f"django.contrib.{each}" for each in DJANGO_APPS),
            "allauth.account",
            "allauth.socialaccount",
        ],
        MIDDLEWARE=["allauth.account.middleware.AccountMiddleware"],
        SECRET_KEY=uuid.uuid4().hex,
        SITE_ID=1,
    )
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)


def migrate_superset(url):
    with tempfile.TemporaryDirectory() as home:
        config = Path(home) / "config.py"
        config.write_text(f"SECRET_KEY = {uuid.uuid4().hex!r}\nSQLALCHEMY_DATABASE_URI = {str(url)!r}\n")
        variables = {**os.environ, "SUPERSET_HOME": home, "SUPERSET_CONFIG_PATH": str(config)}
        command = [sys.executable, "-I", Path(sys.executable).with_name("superset"), "db", "upgrade"]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)


def value_for(column, number, rng):
    kind = column.type
    if isinstance(kind, sa.JSON):
        return {"n": number}
    if column.name in CONSTRAINED:
        return CONSTRAINED[column.name]
    if isinstance(kind, sa.Enum):
        return rng.choice(kind.enums)
    if isinstance(kind, postgresql.UUID):
        return str(uuid.UUID(int=rng.getrandbits(128)))
    if isinstance(kind, sa.String):
        return f"{rng.getrandbits(64):x}"[: kind.length]
    if isinstance(kind, sa.Boolean):
        return rng.random() < 0.5
    if isinstance(kind, sa.Integer | sa.Numeric):
        return number if column.primary_key else rng.randrange(1, 500 if isinstance(kind, sa.SmallInteger) else 10**6)
    if isinstance(kind, sa.DateTime | sa.Date):
        return datetime(2024, 1, 1) + timedelta(seconds=rng.randrange(365 * 86_400))
    return rng.randbytes(16)


def fill(url, users):
    """Each person has 0 to 5 rows in each table that leads to people, and those rows refer to their own others.

    Whoever last changed a row is anyone. A column that may be NULL is so in a tenth of the rows, unless it names the
    owner.
    """
    rng, engine, schema = random.Random(1), sa.create_engine(url), sa.MetaData()
    schema.reflect(engine)
    insert = (sqlite if url.drivername == "sqlite" else postgresql).insert
    rows_of = {}
    for table in schema.sorted_tables:
        keys = {key.parent.name: key.column for key in table.foreign_keys if key.column.table is not table}
        is_personal = table.name == users or any(None not in rows_of[each.table.name] for each in keys.values())
        people = [p for p in range(PEOPLE) for _ in range(1 if table.name == users else rng.choice([0, 1, 1, 2, 5]))]
        rows_of[table.name] = own = defaultdict(list)
        for column in table.columns:
            # Reflection takes SQLite's BINARY for a number.
            if str(column.type) == "NUMERIC(16)" or isinstance(column.type, sa.types.NullType):
                column.type = sa.LargeBinary()
        with engine.begin() as connection:
            for number, person in enumerate(people if is_personal else [None] * SHARED_ROWS, 1000):
                row = {column.name: value_for(column, number, rng) for column in table.columns}
                row |= {key.parent.name: None for key in table.foreign_keys}
                for name, target in keys.items():
                    parents = rows_of[target.table.name]
                    whose = None if None in parents else rng.randrange(PEOPLE) if name in EDITORS else person
                    row[name] = rng.choice(parents[whose])[target.name] if parents.get(whose) else None
                optional = (each.name for each in table.columns if each.nullable and not each.primary_key)
                row |= {name: None for name in optional if name not in OWNERS and rng.random() < 0.1}
                if all(row[each.name] is not None or each.nullable for each in table.columns):
                    done = connection.execute(insert(table).on_conflict_do_nothing(), row)
                    own[person] += [row] * done.rowcount


if __name__ == "__main__":
    warnings.simplefilter("ignore", sa.exc.SAWarning)
    name, address = sys.argv[1], sa.engine.make_url(sys.argv[2])
    {"django": migrate_django, "superset": migrate_superset}[name](address)
    fill(address, USERS[name])
    print("null")
