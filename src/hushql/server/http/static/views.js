// What the server's answers look like on the page.

import { charts } from "./chart.js";
import { element, list } from "./elements.js";

const amount = (number) => Number(number.toPrecision(6));

export function budgetText({ epsilon, lifetime, renews, renews_at }) {
  const period = renews_at ? ` this ${renews}. It renews on ${renews_at.slice(0, 10)} (UTC)` : "";
  const cap = lifetime.total === null ? "" : ` of ${lifetime.total}`;
  return `Epsilon left: ${epsilon.remaining} of ${epsilon.total}${period}. Lifetime spent: ${lifetime.spent}${cap}`;
}

export function planView(plan, budget) {
  const left = budget.epsilon.remaining;
  const after = plan.epsilon > left ? "That is more than you have." : `You would have ${amount(left - plan.epsilon)}.`;
  return [
    element("h2", {}, "Plan"),
    element("p", {}, `It costs epsilon ${plan.epsilon}, and you have ${amount(left)} left. ${after}`),
    list([
      ...plan.expected_errors.map((each) => `Expected error of ${each.column}: ${each.text}`),
      ...plan.people_needed.map((each) => `To appear in ${each.columns.join(", ")}: ${each.text}`),
    ]),
    element("pre", {}, plan.steps.join("\n")),
    list([...plan.parts.map((part) => `${Number(part.epsilon.toPrecision(3))} for: ${part.purpose}`), ...plan.notes]),
  ];
}

export function answerView(answer) {
  const kind = answer.answers ? "Report" : "Answer";
  const isPublished = Object.values(answer.answers ?? [answer]).some((each) => each.note_kinds.includes("published"));
  const title = answer.id === null ? `${kind}, ${isPublished ? "free" : "exact and free"}` : `${kind} ${answer.id}, for epsilon ${answer.epsilon}`;
  if (!answer.answers) return resultView(answer, element("h2", {}, title), `answer-${answer.id ?? "public"}`);
  const views = Object.entries(answer.answers).map(([name, each]) => resultView(each, element("h3", {}, name), `${name}-${answer.id}`));
  return [element("h2", {}, title), ...views.flat()];
}

function resultView(result, heading, fileName) {
  const { columns, cells, marks, legends } = result.shown;
  const kinds = columns.map((_, i) => (result.rows.some((row) => typeof row[i] === "number") ? "number" : ""));
  const head = columns.map((name, i) => element("th", { scope: "col", class: kinds[i] }, name));
  const body = cells.map((row, r) => element(
    "tr", {},
    ...row.map(([text, span], i) => element("td", { class: kinds[i] }, text, element("span", {}, span && ` ${span}`))),
    element("td", {}, marks[r]),
  ));
  const cut = result.rows.length > cells.length ? [`The first ${cells.length} of ${result.rows.length} rows are shown.`] : [];
  return [
    element("div", { class: "row" }, heading, element("button", { click: () => download(result, fileName) }, "Download CSV")),
    element(
      "div", { class: "scroll", tabindex: "0" },
      element("table", {}, element("thead", {}, element("tr", {}, ...head, element("td"))), element("tbody", {}, ...body)),
    ),
    ...charts(result),
    list([...(cells.length ? cut : ["There are no rows."]), ...legends, ...result.notes]),
  ];
}

function download(result, fileName) {
  const href = URL.createObjectURL(new Blob([`${result.csv}\n`], { type: "text/csv" }));
  element("a", { href, download: `${fileName}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function problemView(problem, sql) {
  if (!problem.place) return [element("p", {}, problem.message)];
  // The server counts characters, and JavaScript UTF-16 units.
  const letters = [...sql], [start, end] = problem.place;
  const part = (from, to) => letters.slice(from, to).join("");
  return [
    element("p", {}, `Refused: ${problem.reason}`),
    element("pre", {}, part(0, start), element("mark", {}, part(start, end)), part(end)),
    element("p", {}, `${problem.advice} No budget was spent.`),
  ];
}

export function tablesView(schema, insert) {
  const roles = {
    public: "public", published: "published", row_level: "private, by row", unit: "private", belongs_to: "private",
  };
  return schema.tables.map((table, i) => element(
    "details", i ? {} : { open: "" },
    element("summary", {}, table.name, element("span", {}, ` ${roles[table.role]}`)),
    list([...table.columns, ...(table.extra_columns ?? [])].map(({ name, type }) => element(
      "button", { class: "link", click: () => insert(name) }, name, element("span", {}, ` ${type}`),
    ))),
  ));
}

// A report's text names each of its queries.
function summary(sql) {
  const names = [...sql.matchAll(/^-- name: (.*)/gm)].map((found) => found[1]);
  return names.length > 1 ? `Report: ${names.join(", ")}` : sql;
}

export function historyView(budget, open) {
  return budget.history.slice(-100).reverse().map((entry) => element(
    "li", {},
    element(
      "button", { class: "link", click: () => open(entry) },
      element("span", {}, `${entry.id}, epsilon ${entry.epsilon}${entry.answered ? "" : ", no answer"} `), summary(entry.sql),
    ),
  ));
}
