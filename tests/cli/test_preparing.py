"""`hushql prepare`, and what `check` and `serve` say of it."""

import uvicorn


def test_the_owner_is_told_when_a_copy_is_out_of_date(data, run, spent, monkeypatch):
    policy = data / "hushql.toml"
    policy.write_text(policy.read_text().replace('unique = ["id"]', ""))
    prepared = run("prepare")
    assert (prepared.status, prepared.out) == (0, "Table signs is quick as it is.\nTable people was prepared.\n")
    assert "private rows" in prepared.err
    assert "out of date" not in run("check").out
    (data / "people.parquet").touch()
    checked = run("check")
    assert checked.status == 0 and "out of date" in checked.out
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    assert "Note on table people: its prepared copy is out of date" in run("serve", "--port", 0).err
    assert "Deleted 1" in run("prepare", "--remove").err
    assert not list(data.glob("*.prepared")) and spent() == 0
