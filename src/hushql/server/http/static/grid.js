// An answer's table. Its header, its marks and its keys stay in sight while the rest scrolls.

import { element } from "./elements.js";

// The columns that stay may take this much of the table's width.
const MOST_PINNED = 0.62;
const MIDNIGHT = / 00:00:00$/;

export function gridView({ shown, rows, types, aggregated, subtotal = [] }, signal) {
  const kinds = shown.columns.map((_, i) => (rows.some((row) => typeof row[i] === "number") ? "number" : "text"));
  // An interval has a cell of its own beside its value, so that the values' digits line up.
  const ranged = shown.columns.map((_, i) => shown.cells.some((cells) => cells[i][1]));
  const areDays = shown.columns.map((_, i) => types[i] === "timestamp" && shown.cells.every((cells) => !cells[i][0].replace(MIDNIGHT, "").includes(":")));
  const hasMarks = shown.marks.some(Boolean);
  const head = element(
    "tr", {},
    hasMarks && element("td", { class: "mark" }),
    shown.columns.map((name, i) => element("th", { scope: "col", class: kinds[i], colspan: ranged[i] && 2 }, name)),
  );
  const body = shown.cells.map((cells, r) => element(
    "tr", { class: subtotal[r] ? "subtotal" : false },
    hasMarks && element("td", { class: "mark" }, shown.marks[r]),
    cells.map(([text, interval], i) => [
      element("td", { class: kinds[i] }, areDays[i] ? text.replace(MIDNIGHT, "") : text),
      ranged[i] && element("td", { class: "interval" }, interval),
    ]),
  ));
  const table = element("table", { class: rows.length === 1 ? "single" : false }, element("thead", {}, head), element("tbody", {}, body));
  const box = element("div", { class: "grid", tabindex: 0, role: "region", "aria-label": "The answer's rows" }, table);

  // A table's own rows have no keys, and their first column is likely to name them.
  const keys = Number(hasMarks) + (aggregated.includes(true) ? aggregated.indexOf(true) : 1);
  const watcher = new ResizeObserver(() => pin(box, [head, ...body], keys));
  watcher.observe(box);
  signal.addEventListener("abort", () => watcher.disconnect());
  return box;
}

function pin(box, rows, count) {
  const widths = [...rows[0].cells].slice(0, count).map((cell) => cell.getBoundingClientRect().width);
  const room = box.scrollWidth > box.clientWidth ? MOST_PINNED * box.clientWidth : 0;
  let left = 0;
  widths.forEach((width, column) => {
    for (const { cells } of rows) {
      cells[column].classList.toggle("pinned", left + width <= room);
      cells[column].style.setProperty("--left", `${left}px`);
    }
    left += width;
  });
}
