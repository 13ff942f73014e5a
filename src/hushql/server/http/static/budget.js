// The analyst's budget and history as the server last gave them, and the line that shows them.

import { amount, button, element, fill, soft } from "./elements.js";

export class Budget {
  #node;
  #session;
  #changed;
  #refreshes = 0;

  constructor(node, session, found) {
    this.#node = node;
    this.#session = session;
    this.found = found;
  }

  get left() {
    return this.found.epsilon.remaining;
  }

  get history() {
    return this.found.history;
  }

  // `changed` is called now, and after each refresh.
  watch(changed) {
    this.#changed = changed;
    this.#render(false);
  }

  // This never fails. A failure is shown beside the figures, with a retry that only reads.
  async refresh() {
    const turn = ++this.#refreshes;
    const found = await this.#session.request("v1/budget").catch(() => null);
    if (turn !== this.#refreshes) return;
    this.found = found ?? this.found;
    this.#render(!found);
  }

  #render(isStale) {
    const { epsilon, lifetime, renews, renews_at } = this.found;
    const cap = lifetime.total === null ? "" : ` of ${amount(lifetime.total)}`;
    fill(
      this.#node,
      element("meter", { max: epsilon.total, value: epsilon.remaining, "aria-hidden": "true" }),
      element("span", {}, "Epsilon left: ", element("strong", {}, amount(epsilon.remaining)), ` of ${amount(epsilon.total)}`),
      renews_at && soft(` This ${renews}'s. It renews on ${renews_at.slice(0, 10)} (UTC). Lifetime spent: ${amount(lifetime.spent)}${cap}`),
      isStale && element("span", { class: "stale" }, " This may be out of date. ", button("Refresh", () => this.refresh(), "link")),
    );
    this.#changed();
  }
}
