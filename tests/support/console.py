"""The console in a browser, as an analyst uses it."""

import re

from playwright.sync_api import expect


class Console:
    """One tab. It notes each script error, and each thing that the content security policy stops, in `faults`."""

    def __init__(self, page):
        self.page, self.faults, self.requests = page, [], []
        page.on("pageerror", self.faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def says(self, selector, text):
        expect(self[selector]).to_contain_text(text)

    def press(self, label):
        self.page.get_by_role("button", name=label).first.press("Enter")

    def sign_in(self, token):
        expect(self["#token"]).to_be_focused()
        self.page.keyboard.insert_text(token)
        self.page.keyboard.press("Enter")
        expect(self["#sql textarea"]).to_be_focused()

    def write(self, sql):
        self["#sql textarea"].press("ControlOrMeta+A")
        self.page.keyboard.insert_text(sql)

    def holds(self, sql):
        expect(self["#sql"]).to_be_visible()
        held = self.page.evaluate("ace.edit('sql').getValue()")
        assert held == sql, held

    def explain(self, sql=None):
        if sql:
            self.write(sql)
        self["#explain"].press("Enter")
        self.wait()

    def run(self, sql=None):
        if sql:
            self.explain(sql)
        expect(self["#run"]).to_be_enabled()
        self["#run"].press("Enter")
        self.wait()

    def wait(self):
        expect(self["#ask"]).to_have_attribute("aria-busy", "false")

    def lose_next_reply(self, path):
        """The request reaches the server, and its reply does not come back."""
        self.page.route(re.compile(path), lambda route: (route.fetch(), route.abort()), times=1)
