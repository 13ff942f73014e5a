import pytest

import hushql
from hushql.cli.sql_input import read_sql

SQL = "SELECT 'Łódź'"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "q.sql").write_text(SQL, encoding=encoding)
    assert read_sql(None, tmp_path / "q.sql") == SQL


def test_other_encodings_are_not_guessed(tmp_path):
    (tmp_path / "q.sql").write_text(SQL, encoding="cp1250")
    with pytest.raises(hushql.Error, match="not UTF-8"):
        read_sql(None, tmp_path / "q.sql")


def test_an_argument_that_is_not_text_is_an_error():
    with pytest.raises(hushql.Error, match="not UTF-8"):
        read_sql("SELECT '\udcff'", None)


def test_a_folder_is_an_error(tmp_path):
    with pytest.raises(hushql.Error, match="Cannot read"):
        read_sql(None, tmp_path)


def test_a_huge_file_is_cut_but_stays_past_the_limit(tmp_path):
    (tmp_path / "q.sql").write_text("€" * 2**22, encoding="utf-8")
    assert 256 * 1024 < len(read_sql(None, tmp_path / "q.sql")) < 2**22
