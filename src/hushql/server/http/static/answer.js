// The answer on show. It always stands under its own SQL, and says so when the editor holds something else.

import { amount, button, counted, element, fill, list, soft } from "./elements.js";
import { figureView } from "./figure.js";
import { gridView } from "./grid.js";
import { problemView } from "./problem.js";

// Notes of these kinds stand above the table.
const WARNINGS = ["mostly_noise", "different_question", "too_few_people", "overclipped", "target_missed", "not_stored"];
// The history has this before the SQL of each round of a query with a wanted accuracy.
const ROUND = /^\/\* within [^*]*\*\/ /;

export class AnswerPane {
  #node;
  #editor;
  #session;
  #source = null;
  // Ends the work for what is on show: its request and its charts.
  #showing = new AbortController();

  constructor(node, editor, session) {
    this.#node = node;
    this.#editor = editor;
    this.#session = session;
    editor.watch(() => this.#compare());
    session.signal.addEventListener("abort", () => this.#showing.abort());
  }

  show(answer, sql) {
    this.#replace(titleOf(answer), sql, (signal) => answerView(answer, signal));
  }

  // Shows an entry of the history. The draft in the editor is left alone.
  async open(entry) {
    const sql = entry.sql.replace(ROUND, ""), title = `Query ${entry.id}`;
    const signal = this.#replace(title, sql, () => element("p", {}, soft("Loading…")));
    this.#node.focus();
    try {
      const answer = await this.#session.request(`v1/answers/${entry.id}?form=drawn`, { signal });
      if (!signal.aborted) this.show(answer, sql);
    } catch (problem) {
      if (!signal.aborted) this.#replace(title, sql, () => element("div", { class: "problem", role: "alert" }, problemView(problem, sql)));
    }
  }

  #replace(title, sql, content) {
    this.#showing.abort();
    const { signal } = (this.#showing = new AbortController());
    const summary = element("summary");
    const edit = button("Put it in the editor", () => this.#editor.replace(sql), "link");
    this.#source = { sql, summary, edit, node: element("details", { class: "source" }, summary, element("pre", {}, sql), edit) };
    fill(this.#node, element("h2", { "aria-live": "polite" }, title), this.#source.node, content(signal));
    this.#compare();
    const { top } = this.#node.getBoundingClientRect();
    if (top < 0 || top > 0.7 * innerHeight) this.#node.scrollIntoView();
    return signal;
  }

  #compare() {
    if (!this.#source) return;
    const { sql, summary, edit, node } = this.#source, differs = sql.trim() !== this.#editor.text.trim();
    if (differs !== node.classList.contains("differs")) node.open = node.classList.toggle("differs", differs);
    summary.textContent = differs ? "This answers the SQL below, not what the editor holds" : "SQL";
    edit.hidden = !differs;
  }
}

function titleOf(answer) {
  const kind = answer.answers ? "Report" : "Answer";
  if (answer.id !== null) return `${kind} ${answer.id}, for epsilon ${amount(answer.epsilon)}`;
  const isExact = Object.values(answer.answers ?? [answer]).every((each) => each.mechanism === "exact" && !each.note_kinds.includes("published"));
  return `${kind}, ${isExact ? "exact and free" : "free"}`;
}

function answerView(answer, signal) {
  const suffix = answer.id ?? "public";
  if (!answer.answers) return resultView(answer, `answer-${suffix}`, signal);
  return Object.entries(answer.answers).map(([name, each]) => element("article", {}, element("h3", {}, name), resultView(each, `${name}-${suffix}`, signal)));
}

function resultView(result, fileName, signal) {
  const { cells, legends } = result.shown, total = result.rows.length;
  // The note on what was left out is the only reason that an empty answer gives.
  const isWarning = (_, i) => WARNINGS.includes(result.note_kinds[i]) || (!total && result.note_kinds[i] === "left_out");
  const size = total > cells.length ? `The first ${cells.length.toLocaleString("en")} of ${counted(total, "row")}. The download has all.` : counted(total, "row");
  return [
    result.notes.filter(isWarning).map((note) => element("p", { class: "warning" }, note)),
    result.charts?.length > 0 && figureView(result.charts, signal),
    element("p", { class: "row" }, element("span", { class: "size" }, size), button("Download CSV", () => download(result.csv, fileName), "link")),
    gridView(result, signal),
    list([...legends, ...result.notes.filter((note, i) => !isWarning(note, i))], "notes"),
  ];
}

function download(csv, fileName) {
  const href = URL.createObjectURL(new Blob([`${csv}\n`], { type: "text/csv" }));
  element("a", { href, download: `${fileName}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
