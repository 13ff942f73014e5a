"""Mean pay by department and sex, for 600 people with the policy that `init` writes and no range declared."""

from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.cli import main
from hushql.display.notes import NoteKind

SQL = "SELECT department, sex, avg(pay) FROM staff GROUP BY ALL ORDER BY ALL"
DEPARTMENTS = ["Engineering", "Finance", "Legal", "People", "Sales", "Support"]


def drafted(folder, *options):
    """The policy's path, and each group's true mean."""
    rng = np.random.default_rng(12)
    department = rng.integers(len(DEPARTMENTS), size=600)
    staff = pa.table(
        {
            "id": np.arange(600),
            "department": np.array(DEPARTMENTS)[department],
            "sex": rng.choice(["F", "M"], 600),
            "pay": rng.lognormal(11.3 + 0.06 * department, 0.3).round(),
        }
    )
    pq.write_table(staff, folder / "staff.parquet")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.chdir(folder)
        patch.setattr("sys.argv", ["hushql", "init", "staff.parquet", "--unit", "staff.id", *options])
        main()
    return folder / "hushql.toml", {row[:2]: row[2] for row in duckdb.from_arrow(staff).query("staff", SQL).fetchall()}


def test_with_listed_groups_every_mean_is_near_the_truth(tmp_path):
    """An answer misses either limit in under 8% of runs, so seven of nine do less than once in 1e6."""
    policy, truth = drafted(tmp_path, "--public-values", "staff.department", "--public-values", "staff.sex")
    errors, held = [], []
    with hushql.connect(policy) as db:
        for answer in (db.query(SQL, 1) for _ in range(9)):
            assert [tuple(row[:2]) for row in answer.rows] == list(truth)
            cells = list(zip(answer.rows, answer.intervals, truth.values(), strict=True))
            errors.append(median(abs((row[2] or 0) / true - 1) for row, _, true in cells))
            held.append(sum(bool(ends[2]) and ends[2][0] <= true <= ends[2][1] for _, ends, true in cells))
    assert sorted(errors)[2] < 0.08
    assert sorted(held)[-3] >= 9


def test_groups_that_are_too_small_to_discover_are_said_to_be_left_out(tmp_path):
    """Under 2% of answers show an unmarked mean that is off by half, so four of five do less than once in 1e6."""
    policy, truth = drafted(tmp_path)
    with hushql.connect(policy) as db:
        answers = [db.query(SQL, 1) for _ in range(5)]
    assert all(any(note.kind is NoteKind.LEFT_OUT for note in each.notes) for each in answers)
    sure = ([row for row, noisy in zip(each.rows, each.noisy, strict=True) if not noisy and row[2]] for each in answers)
    assert sum(any(abs(row[2] / truth.get(tuple(row[:2]), 1) - 1) > 0.5 for row in rows) for rows in sure) < 4
