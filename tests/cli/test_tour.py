import re
import shlex


def test_the_demo_answers_refuses_and_suggests_a_command_that_works(run, spent, tmp_path):
    done = run("demo", tmp_path / "my shop")
    assert done.status == 0
    assert all(word in done.out for word in ("Electronics", "Germany"))
    assert re.search(r"\d (± \d|\([\d,.]+ to )", done.out)
    assert done.out.count("Refused:") == 1
    assert spent("--policy", tmp_path / "my shop" / "hushql.toml") == 3
    assert "consumer" in run(*shlex.split(done.out.splitlines()[-1])[1:]).out


def test_a_second_run_adds_to_the_same_ledger(run, spent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [run("demo").status, run("demo").status] == [0, 0]
    assert spent("--policy", "hushql-demo/hushql.toml") == 6


def test_a_spent_demo_says_how_to_start_again_and_resets_nothing(run, spent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo", ".")
    run("query", "SELECT COUNT(*) FROM customers", "--epsilon", "997")
    done = run("demo", ".")
    assert done.status == 4
    assert "new folder" in done.err
    assert spent() == 1000
