// Puts one session's desk on the page, and connects its parts.

import { AnswerPane } from "./answer.js";
import { Asking } from "./asking.js";
import { Budget } from "./budget.js";
import { Editor } from "./editor.js";
import { showExamples } from "./examples.js";
import { History } from "./history.js";
import { tablesView } from "./tables.js";
import { makeTabs } from "./tabs.js";

export function openDesk(session, schema, firstBudget) {
  const desk = document.getElementById("desk-template").content.firstElementChild.cloneNode(true);
  // Parts are looked up in this desk and never in the document, where they could be a later session's.
  const part = (id) => desk.querySelector(`#${id}`);
  document.body.append(desk);

  const editor = new Editor(part("sql"), part("restore"), schema, session);
  const answers = new AnswerPane(part("result"), editor, session);
  const history = new History(part("history"), (entry) => answers.open(entry));
  const budget = new Budget(part("budget"), session, firstBudget);
  const asking = new Asking(part, { session, schema, editor, budget, answers });
  budget.watch(() => {
    history.show(budget.history);
    asking.render();
  });

  part("tables").append(...tablesView(schema, editor));
  part("examples-tab").addEventListener("select", () => showExamples(part("examples"), session, editor), { once: true });
  makeTabs([...desk.querySelectorAll("[role=tab]")], part);
  part("sign-out").addEventListener("click", () => session.close());
  session.signal.addEventListener("abort", () => desk.remove());
  editor.focus();
}
