// The analyst's charges, newest first, with a search.

import { amount, button, counted, element, fill, soft } from "./elements.js";
import { isReport } from "./question.js";

const PAGE = 25;
const WHEN = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

export class History {
  #entries = [];
  #most = PAGE;
  #open;
  #search = element("input", { type: "search", "aria-label": "Search the history", placeholder: "Search the SQL", input: () => this.#render() });
  #count = element("p", { class: "soft", role: "status" });
  #list = element("ol", { class: "choices" });
  #more = button("Show more", () => this.#showMore());

  constructor(node, open) {
    this.#open = open;
    node.append(this.#search, this.#count, this.#list, this.#more);
    this.#render();
  }

  show(entries) {
    // Drawing the same list again would take the keyboard's focus from it.
    if (JSON.stringify(entries) === JSON.stringify(this.#entries)) return;
    this.#entries = entries;
    this.#render();
  }

  #showMore() {
    const first = this.#list.children.length;
    this.#most += 4 * PAGE;
    this.#render();
    this.#list.children[first].firstChild.focus();
  }

  #render() {
    const sought = this.#search.value.trim().toLowerCase();
    const found = this.#entries.filter((each) => each.sql.toLowerCase().includes(sought));
    const shown = found.slice(-this.#most).reverse(), all = sought ? counted(found.length, "match", "matches") : counted(found.length, "charge");
    this.#count.textContent = shown.length < found.length ? `The latest ${shown.length} of ${all}.` : `${all}. Opening one is free.`;
    if (!this.#entries.length) this.#count.textContent = "You have not been charged for anything yet.";
    this.#more.hidden = shown.length === found.length;
    fill(this.#list, shown.map((entry) => element("li", {}, button(entryView(entry), () => this.#open(entry)))));
  }
}

function entryView({ id, time, sql, epsilon, answered }) {
  const names = isReport(sql) ? [...sql.matchAll(/^-- name: (.*)/gm)].map((found) => found[1]) : [];
  return [
    soft(`${id} · `, element("time", { datetime: time }, WHEN.format(new Date(time))), ` · epsilon ${amount(epsilon)}${answered ? "" : " · no answer"}`),
    element("code", { class: "brief" }, names.length ? `Report: ${names.join(", ")}` : sql),
  ];
}
