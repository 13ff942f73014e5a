"""A left join from a public table means the same on every engine."""

from tests.planner.test_preserved import BY_STATUS, POLICY, tables
from tests.support import database
from tests.support.agreement import unmatched


def test_answers_are_plain_sqls(remote, tmp_path):
    with remote.connect(tmp_path, POLICY, tables()) as db, database.plain(tmp_path) as plain:
        assert unmatched(db.query(BY_STATUS, 1e9).rows, plain.execute(BY_STATUS).fetchall()) == ([], [])
