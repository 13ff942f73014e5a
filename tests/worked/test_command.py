"""Getting the data, and what the examples say when they cannot."""

import pytest

from examples import uci
from tests.support.archives import workbook, zipped

EXAMPLES = ["adult", "online-retail"]
ARCHIVE = zipped({"adult.names": "other", "adult.data": "wanted"})


def test_a_download_is_unzipped_and_fetched_once(host, tmp_path):
    host.body = ARCHIVE
    assert [uci.download(host.url, "adult.data", tmp_path).read_text() for _ in range(2)] == ["wanted"] * 2
    assert host.requests == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"status": 404}, "404"),
        ({"body": b"<html>Down for maintenance</html>"}, "not a zip file"),
        ({"body": zipped({"other": ""})}, "does not hold adult.data"),
        ({"body": ARCHIVE[:50], "withheld": 100}, "100 more expected"),
    ],
    ids=["missing", "web page", "other zip", "cut short"],
)
def test_a_failed_download_says_why_and_leaves_nothing(run, host, tmp_path, reply, reason):
    vars(host).update(reply)
    status, _, errors = run("adult")
    assert status == 2
    assert f"Cannot download {host.url}" in errors
    assert reason in errors
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_wrong_path_is_an_error_and_not_a_reason_to_download(run, host, tmp_path, name):
    status, _, errors = run(name, tmp_path / "absent")
    assert (status, host.requests) == (2, 0)
    assert f"Cannot read {tmp_path / 'absent'}: No such file" in errors


@pytest.mark.parametrize(
    ("name", "file", "content", "reason"),
    [
        ("adult", "adult.data", b"", "is not adult.data"),
        ("adult", "adult.data", b"age,sex\n39,Male\n", "is not adult.data"),
        ("adult", "adult.zip", b"text", "not a zip file"),
        ("online-retail", "adult.zip", ARCHIVE, "does not hold Online Retail.xlsx"),
        ("online-retail", "lines.csv", b"a,b\n", "is not Online Retail"),
        ("online-retail", "lines.parquet", b"PAR1 and no more", "is not Online Retail"),
        ("online-retail", "lines.xlsx", workbook([["InvoiceNo"], [1]]), "no column StockCode"),
        ("online-retail", "lines.xlsx", workbook([]), "no column InvoiceNo"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_file_of_something_else_is_named(run, tmp_path, name, file, content, reason):
    (tmp_path / file).write_bytes(content)
    status, _, errors = run(name, tmp_path / file)
    assert status == 2
    assert file in errors
    assert reason in errors


def test_no_runs_is_refused_before_the_download(run, host):
    status, _, errors = run("adult", "--runs", 0)
    assert (status, host.requests) == (2, 0)
    assert "at least 1" in errors
