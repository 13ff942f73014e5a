import pytest

from examples.adult import census, files, textbook
from tests.support.archives import zipped


def census_text(educations):
    rest = "9, Divorced, ?, Unmarried, White, Male, 0, 0, 40, Cuba, <=50K"
    return "".join(f"{17 + i % 60}, Private, 7, {each}, {rest}\n" for i, each in enumerate(educations)) + "\n"


def people_of(educations, folder):
    (folder / "adult.data").write_text(census_text(educations))
    return files.read(folder / "adult.data")


def test_fields_lose_their_spaces_and_a_question_mark_is_null(tmp_path):
    [person] = people_of(["HS-grad"], tmp_path).to_pylist()
    assert [person[each] for each in ("age", "education", "occupation", "income")] == [17, "HS-grad", None, "<=50K"]


def test_the_example_runs_from_a_download(run, host, tmp_path):
    """False alarms: under 1e-9. The lead is 1,000 people, and 5 years is over 25 times the noise's scale."""
    host.body = zipped({"adult.data": census_text(["Masters"] * 2000 + ["9th"] * 1000)})
    status, output, _ = run("adult", "--runs", 5)
    rows = [line.strip("| ").split(" | ") for line in output.splitlines() if line.startswith("| ")][1:]
    assert status == 0
    assert [row[:2] for row in rows] == [[e, route] for e in ("0.5", "1") for route in ("hushql", "textbook")]
    assert all(0 < float(rmse) < 5 and misses == "0" for _, _, rmse, misses in rows)
    assert "Masters" in output
    assert {each.name for each in (tmp_path / "out").glob("*.png")} == {"mean_age.png", "education.png"}


def test_both_routes_count_misses_when_the_lead_is_lost_in_noise(tmp_path):
    """False alarms: under 1e-9. Each run misses with a chance over 0.8, and only 6 of 40 need to."""
    people = people_of(["Masters"] * 30 + ["9th"] * 29, tmp_path)
    with census.opened(people, tmp_path) as db:
        assert census.scores(db, 0.001, 40).miss_rate > 0.125
    assert textbook.scores(people, 0.001, 40).miss_rate > 0.125


def test_the_textbook_mean_has_the_error_that_its_scales_give(tmp_path):
    """False alarms: under 1e-9. The tolerance is over ten standard errors."""
    people = people_of(["9th"] * 6000, tmp_path)
    count, mean = 5100, 51
    expected = (2 * 200**2 + 2 * (2 * mean) ** 2) ** 0.5 / count
    assert textbook.scores(people, 1, 50_000).rmse == pytest.approx(expected, rel=0.05)
