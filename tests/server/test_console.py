"""The console in a real browser, by keyboard. Screenshots go to the folder in HUSHQL_SCREENSHOTS, if it is set."""

import os
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.effort import require

SQL = "SELECT town, count(*) AS people\nFROM people GROUP BY town ORDER BY 2 DESC"


def test_an_analyst_signs_in_explains_queries_is_refused_and_runs_out(site, tmp_path):
    require(browser := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not installed")
    token, requests, errors = site.add("ann", 0.75), [], []
    pictures = Path(os.environ.get("HUSHQL_SCREENSHOTS", tmp_path))
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser, args=["--disable-quic"]).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(site.url)

        def enter(text, key):
            page.keyboard.press("Control+A")
            page.keyboard.insert_text(text)
            page.keyboard.press(key)

        expect(page.locator("#token")).to_be_focused()
        enter("wrong", "Enter")
        expect(page.locator("#sign-in-problem")).to_contain_text("wrong or revoked")
        enter(token, "Enter")
        expect(page.locator("#tables")).to_contain_text("town text")
        expect(page.locator("#sql")).to_be_focused()

        enter(SQL, "Control+Enter")
        expect(page.locator("#plan")).to_contain_text("you have 0.75 left. You would have 0.25")
        page.screenshot(path=pictures / "plan.png")
        assert not site.ledger.budget().history
        page.keyboard.press("Control+Enter")
        expect(page.locator("#budget")).to_have_text("Epsilon left: 0.25 of 0.75. Lifetime spent: 0.5 of 0.75")
        expect(page.locator("#result table")).to_contain_text("<script>document.title='run'</script>")
        expect(page.locator("#result svg line")).to_have_count(3)
        assert ("±" in page.locator("#result table").inner_text(), page.title()) == (True, "hushql")
        page.screenshot(path=pictures / "answer.png", full_page=True)
        with page.expect_download() as download:
            page.get_by_text("Download CSV").press("Enter")
        assert "\n'=cmd()," in Path(download.value.path()).read_text()

        page.locator("#sql").focus()
        enter("SELECT '😀', count(*) FROM people WHERE salary > 3", "Control+Enter")
        expect(page.locator("#problem mark")).to_have_text("salary")
        page.screenshot(path=pictures / "refusal.png")

        enter(SQL, "Control+Enter")
        expect(page.locator("#plan")).to_contain_text("more than you have")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#problem")).to_contain_text("Your budget is exceeded")
        expect(page.locator("body")).not_to_have_attribute("aria-busy", "true")
        page.locator("#history button").press("Enter")
        expect(page.locator("#result h2")).to_have_text("Answer 1, for epsilon 0.5")

        queries = {"by_town": SQL, "days": "FROM days"}
        assert site.send(site.url, "POST", "/v1/report", token, {"queries": queries, "epsilon": 0.25})[0] == 200
        page.reload()
        page.get_by_text("Report: by_town, days").press("Enter")
        expect(page.locator("#result h2")).to_have_text("Report 2, for epsilon 0.25")
        expect(page.locator("#result h3")).to_have_text(list(queries))
        expect(page.locator("#result table")).to_have_count(2)
        page.screenshot(path=pictures / "report.png", full_page=True)
    assert (errors, len(site.ledger.budget().history)) == ([], 2)
    assert all(each.startswith((site.url, "blob:")) for each in requests)
