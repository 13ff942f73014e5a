// Why a request gave no answer. A refusal shows its place in the SQL that was sent.

import { element } from "./elements.js";

export function problemView(problem, sql) {
  // The message of a report's refusal has each query's line, with carets under it.
  if (problem.refusals) return element("pre", { class: "unwrapped" }, problem.message);
  if (!problem.place) return element("p", {}, problem.message);
  // The server counts characters, and JavaScript UTF-16 units.
  const letters = [...sql], [start, end] = problem.place;
  const part = (from, to) => letters.slice(from, to).join("");
  return [
    element("p", {}, element("strong", {}, "Refused: "), problem.reason),
    element("pre", {}, part(0, start), element("mark", {}, part(start, end)), part(end)),
    element("p", {}, `${problem.advice} No budget was spent.`),
  ];
}
