"""The console in a real browser. All the tests share one tab, and each signs in as an analyst of its own."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

import hushql
from hushql.core.ledger import Ledger
from hushql.core.ledger.analysts import Analysts
from hushql.errors import EngineError
from hushql.policy import load
from tests.server.conftest import serving_here, wait_until
from tests.support import database
from tests.support.console import Console
from tests.support.effort import require

pytestmark = pytest.mark.xdist_group("browser")

SCRIPT = "<script>document.title='run'</script>"
POLICY = f"""
[tables.people]
unit = "id"
unique = ["id"]
columns.town.values = ["Ayr", "{SCRIPT}", "=cmd()"]
[tables.visits]
belongs_to = {{ person = "people.id" }}
[tables.days]
public = true
"""
COUNT = "SELECT count(*) AS n FROM people"
TOWNS = "SELECT town, count(*) AS people\nFROM people GROUP BY town ORDER BY 2 DESC"
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    days = [date(2023, 1, 1) + timedelta(days=i) for i in range(365)]
    tables = {
        "people": {"id": range(2000), "town": ["Ayr", "Ayr", SCRIPT, "=cmd()"] * 500},
        "visits": {"person": range(365), "day": days},
        "days": {"day": days, "n": [*[1] * 360, 900, *[1] * 4]},
    }
    policy = database.write(tmp_path_factory.mktemp("console"), POLICY, tables)
    with hushql.connect(policy) as db:
        db.report({"towns": TOWNS}, 1, publish="monthly")
    made = SimpleNamespace(policy=policy, ledger=Ledger.for_policy(load(policy)))
    made.add = lambda name, epsilon: Analysts(made.ledger).add(name, Decimal(epsilon), Decimal(0))
    with serving_here(made) as made.url:
        yield made


@pytest.fixture(scope="module")
def tab():
    require(browser := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser, args=["--disable-quic", "--disable-gpu"]).new_page()
        page.set_default_timeout(60_000)
        yield Console(page)


@pytest.fixture
def console(tab, site, request):
    """Signed in, with a budget of 2. `charges()` gives the epsilons that the ledger holds against this analyst."""
    name, policy = request.node.name[-50:].strip("_"), site.policy.read_text()
    tab.name, tab.token = name, site.add(name, 2)
    tab.charges = lambda: [float(each.epsilon) for each in site.ledger.budget().history if each.analyst == name]
    tab.page.set_viewport_size(DESKTOP)
    if not tab.page.url.startswith(site.url):
        tab.page.goto(site.url)
    tab.sign_in(tab.token)
    yield tab
    if site.policy.read_text() != policy:
        site.policy.write_text(policy)
    faults, tab.faults[:] = tab.faults[:], []
    tab.page.unroute_all()
    if tab["#sign-out"].count():
        tab["#sign-out"].press("Enter")
    assert faults == []
    assert all(each.startswith(("http://127.0.0.1:", "blob:")) for each in tab.requests)


def test_an_analyst_explains_runs_is_refused_and_runs_out_by_keyboard(console):
    keys = console.page.keyboard
    console.write(TOWNS)
    keys.press("Control+Enter")
    console.says("#plan", "you have 2 left. You would have 1.5")
    assert console.charges() == []
    keys.press("Control+Enter")
    console.says("#budget", "Epsilon left: 1.5 of 2")
    console.says("#result table", SCRIPT)
    console.says("#result .size", "3 rows")
    expect(console["#result svg .role-mark.mark-rule line"]).to_have_count(3)
    assert ("±" in console["#result table"].inner_text(), console.page.title()) == (True, "hushql")
    with console.page.expect_download() as download:
        console.press("Download CSV")
    assert "\n'=cmd()," in Path(download.value.path()).read_text()

    console.explain("SELECT '😀', count(*) FROM people WHERE salary > 3")
    expect(console["#problem mark"]).to_have_text("salary")

    console.write(COUNT)
    keys.press("Tab")
    expect(console["#epsilon"]).to_be_focused()
    keys.insert_text("1.6")
    keys.press("Control+Enter")
    console.says("#plan", "more than you have")
    expect(console["#run"]).to_be_disabled()
    keys.press("Control+Enter")
    console.wait()
    assert console.charges() == [0.5]


def test_a_late_answer_does_not_reach_the_next_analyst(console, site, finishing):
    finishing.go.clear()
    console.explain(TOWNS)
    console["#run"].press("Enter")
    wait_until(lambda: finishing.arrived)
    console.press("Sign out")
    console.sign_in(site.add("the next analyst", 1))
    finishing.go.set()
    wait_until(lambda: site.ledger.budget().history[-1].answered)
    console.explain("SELECT 1")
    expect(console["#result"]).to_be_hidden()
    left_behind = console.page.content() + console.page.evaluate("JSON.stringify(sessionStorage)")
    assert not re.search(f"Download|Ayr|GROUP BY town|{console.token}", left_behind)


def test_a_lost_reply_is_charged_once_however_it_is_asked_again(console):
    console["#epsilon"].fill("1.5")
    console.lose_next_reply("v1/query")
    console.run(COUNT)
    console.says("#unsettled", "may have been charged")
    console.lose_next_reply("v1/query")
    console.press("Try again")
    console.wait()

    # What is left could not cover a second charge, and Run must work all the same.
    console.page.reload()
    console.holds(COUNT)
    console["#epsilon"].fill("1.50")
    console.run(f"{COUNT}\n")
    console.says("#result h2", "for epsilon 1.5")
    expect(console["#unsettled"]).to_be_hidden()
    assert console.charges() == [1.5]


def test_a_failed_refresh_keeps_the_answer_and_offers_only_to_refresh(console):
    console.explain(COUNT)
    console.lose_next_reply("v1/budget")
    console.run()
    console.says("#budget", "may be out of date")
    console.says("#result h2", "for epsilon 0.5")
    expect(console["#problem:visible, #unsettled:visible, #run:enabled"]).to_have_count(0)
    console.press("Refresh")
    expect(console["#budget"]).to_have_text("Epsilon left: 1.5 of 2")
    assert console.charges() == [0.5]


def test_an_answer_stays_with_its_sql_and_the_history_leaves_the_draft_alone(console, finishing):
    finishing.go.clear()
    console.explain(COUNT)
    console["#run"].press("Enter")
    console.write(draft := "SELECT 'my draft'")
    finishing.go.set()
    console.says("#result summary", "not what the editor holds")
    expect(console["#result pre"]).to_be_visible()
    expect(console["#result pre"]).to_have_text(COUNT)
    expect(console["#run"]).to_be_disabled()

    def lengthened(route):
        budget = route.fetch().json()
        route.fulfill(json=budget | {"history": budget["history"] * 130})

    console.page.route("**/v1/budget", lengthened)
    console.page.set_viewport_size(PHONE)
    console.explain()
    console["#tables-tab"].press("ArrowLeft")
    console.says("#history", "The latest 25 of 130 charges")
    console.press("Show more")
    console.press("Show more")
    expect(console["#history li"]).to_have_count(130)
    console.says("#history li:last-child", re.compile(rf", 20\d\d.*epsilon 0.5{re.escape(COUNT)}"))
    console["#history li:last-child button"].press("Enter")
    console.says("#result h2", "Answer")
    expect(console["#result table"]).to_be_in_viewport()
    console.holds(draft)
    console.press("Put it in the editor")
    console.holds(COUNT)
    console.page.keyboard.press("ControlOrMeta+Z")
    console.holds(draft)
    console.press("Put it in the editor")
    console.press("Bring back my draft")
    console.holds(draft)
    assert console.charges() == [0.5]


def test_epsilon_is_chosen_by_the_accuracy_wanted(console):
    console.explain(COUNT)
    console.says("#plan dd", "± 6.")
    console["#wanted"].fill("30")
    console.press("Use epsilon 0.1")
    console.says("#plan dd", "± 30.")
    console.run()
    console.explain()
    console.says("#plan", re.compile(r"You asked this before, for epsilon 0.1. Its median cell was within ± \d"))

    console["#epsilon"].fill("1")
    console["#within"].fill("500")
    console.explain()
    console.says("#problem", "below 100")
    console["#within"].fill("20")
    console.explain()
    console.says("#run", "at most epsilon 1")
    console.run()
    console.says("#result", "median cell")
    assert console.charges()[0] == 0.1 < sum(console.charges()) < 1


def test_what_an_answer_may_lack_is_said_before_and_above_it(console):
    console.explain("SELECT day, count(*) FROM visits GROUP BY day")
    console.says("#plan .warning", "the answer has no rows and is still charged")
    console["#options summary"].press("Enter")
    console["#raw"].check()
    # All 365 groups are empty, so over half would have to stand out from noise for the warning to be missing.
    nobody = "SELECT id % 365 AS k FROM people WHERE town = 'Nowhere'"
    console.explain(f"SELECT k, count(*) AS n FROM ({nobody}) WHERE k BETWEEN 0 AND 364 GROUP BY 1")
    with console.page.expect_request("**/v1/query*") as sent:
        console.run()
    assert sent.value.post_data_json["raw"] is True
    console.says("#result .warning:has(~ figure)", "mostly noise")


def test_charts_and_wide_tables_can_be_read_on_a_phone(console):
    console.page.set_viewport_size(PHONE)
    console.run(
        "SELECT day, " + ", ".join(f"sum(n * {i}) AS a_wide_total_{i}" for i in range(1, 5)) + " FROM days GROUP BY 1"
    )
    expect(console["#result svg .role-mark.mark-symbol path"]).to_have_count(365)
    console.says("#result svg", "800")
    heights = console["#result svg .role-axis-label text"].evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().height)"
    )
    assert min(heights) >= 11
    assert console["#result svg"].bounding_box()["width"] <= console["html"].evaluate("it => it.scrollWidth") == 390

    console["#result .grid"].scroll_into_view_if_needed()
    console["#result .grid"].evaluate("it => it.scrollTo(it.scrollWidth, it.scrollHeight)")
    for part in ("th:last-child", "tbody tr:last-child td:first-child"):
        expect(console[f"#result {part}"]).to_be_in_viewport(ratio=0.9)
    expect(console["#result th:nth-child(2)"]).not_to_be_in_viewport()

    keys = "m || ' is the first of two long keys', 'second ' || m"
    console.run(f"SELECT {keys}, sum(n) AS n FROM (SELECT month(day)::TEXT AS m, n FROM days) GROUP BY 1, 2")
    console.says("#result svg", "second 12")


def test_the_workbench_completes_names_joins_tables_and_runs_reports(console):
    # After a whole word or an alias, Enter starts a new line.
    console.page.keyboard.type(typed := "select\nday as d\nfrom\nvisits v\nwhere v.day\n")
    console.holds(typed)
    console.write("SELECT count(*) FROM ")
    console.page.keyboard.type("vi")
    console.says(".ace_autocomplete .ace_selected", "visits")
    console.page.keyboard.press("Enter")
    expect(console["#sql .ace_keyword"].first).to_have_text("SELECT")
    console.press("belongs to people by person")
    console.holds("SELECT count(*) FROM visits JOIN people ON visits.person = people.id")

    console["#tables details:has-text('monthly.towns') .link"].press("Enter")
    console.explain()
    expect(console["#run"]).to_have_text("Run, free")
    console.run()
    console.says("#result table", "Ayr")

    console["#tables-tab"].press("ArrowRight")
    console.press("A report")
    console.explain()
    console.run()
    expect(console["#result h3"]).to_have_count(3)
    console["#examples-tab"].press("ArrowRight")
    console.says("#history", "Report: answer_1, answer_2, answer_3")
    console.explain(f"{COUNT};\nSELECT salary FROM people;")
    console.says("#problem", "Refused: query_2")
    assert console.charges() == [0.5]


def test_a_timeout_says_whether_it_was_charged(console, site, finishing):
    finishing.error = EngineError
    console.run(COUNT)
    console.says("#problem", "ran out of time, and was charged")
    console.says("#budget", "1.5 of 2")
    finishing.error = None

    console.explain("SELECT count(*) FROM days a, days b, days c, days d, days e WHERE a.n + b.n < c.n * d.n - e.n")
    site.policy.write_text(site.policy.read_text() + "[source]\ntimeout = 0.1\n")
    console.run()
    console.says("#problem", "ran out of time. No budget was spent")
    expect(console["#unsettled"]).to_be_hidden()
    assert console.charges() == [0.5]


def test_an_analyst_who_stops_waiting_can_fetch_the_answer_later(console, site, finishing):
    finishing.go.clear()
    console.explain(COUNT)
    console["#run"].press("Enter")
    wait_until(lambda: finishing.arrived)
    console.press("Stop waiting")
    console.press("Try again")
    console.says("#problem", re.compile(r"[Qq]uery \d+"))
    finishing.go.set()
    wait_until(lambda: site.ledger.budget().history[-1].answered)
    console.press("Try again")
    console.says("#result h2", "for epsilon 0.5")
    assert console.charges() == [0.5]


def test_a_503_loses_neither_the_token_nor_the_run(console, site):
    policy = site.policy.read_text()
    console.explain(COUNT)
    site.policy.write_text("half a polic")
    console.run()
    console.says("#problem", "Tell the data's owner")
    console.page.reload()
    console.says("#sign-in-problem", "Tell the data's owner")
    site.policy.write_text(policy)
    console.press("Try again")
    console["#unsettled .main"].press("Enter")
    console.says("#result h2", "for epsilon 0.5")
    assert console.charges() == [0.5]


def test_a_revoked_token_is_forgotten(console, site):
    Analysts(site.ledger).revoke(console.name)
    console.write(COUNT)
    console["#explain"].press("Enter")
    console.says("#sign-in-problem", "wrong or revoked")
    assert (console["#desk"].count(), console.page.evaluate("sessionStorage.length")) == (0, 0)


def test_after_a_429_run_can_be_pressed_again(tab, new_site, finishing):
    made = new_site(10)
    token = made.add("ann", 2)
    with serving_here(made, queries=1) as url, ThreadPoolExecutor(1) as pool:
        tab.page.goto(url)
        tab.sign_in(token)
        tab.explain(COUNT)
        finishing.go.clear()
        other = pool.submit(made.ask, token)
        wait_until(lambda: finishing.arrived)
        tab.run()
        tab.says("#problem", "Too many of your requests")
        finishing.go.set()
        other.result()
        tab.run()
        tab.says("#result h2", "Answer 2, for epsilon 0.5")
    assert len(made.ledger.budget().history) == 2
