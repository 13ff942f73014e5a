// Signs in, and sends queries. Nothing can be run until its plan and its cost have been shown.

import { byId, fill } from "./elements.js";
import { answerView, budgetText, historyView, planView, problemView, tablesView } from "./views.js";

const sql = byId("sql"), epsilon = byId("epsilon"), run = byId("run");
let token = sessionStorage.getItem("token"), planned = null, busy = false;

async function ask(path, body, key) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) };
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) });
    content = await response.json();
  } catch {
    throw { message: "The server did not answer. Try again: a query is charged only once.", again: true };
  }
  if (response.status === 401) signOut(content.message);
  if (!response.ok) throw { ...content, again: [409, 429].includes(response.status) };
  return content;
}

async function attempt(work) {
  if (busy) return;
  const text = sql.value;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  fill("problem");
  try {
    await work();
  } catch (problem) {
    if (!problem.again) forgetPlan();
    if (token) fill("problem", ...problemView(problem, text));
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
}

async function refresh() {
  const budget = await ask("v1/budget");
  byId("budget").textContent = budgetText(budget);
  fill("history", ...historyView(budget, reopen));
  return budget;
}

function forgetPlan() {
  planned = null;
  run.disabled = true;
  run.textContent = "Run";
  fill("plan");
}

const explain = () => attempt(async () => {
  const question = { sql: sql.value, epsilon: epsilon.value };
  fill("result");
  const [plan, budget] = await Promise.all([ask("v1/explain", question), refresh()]);
  if (question.sql !== sql.value || question.epsilon !== epsilon.value) return;
  planned = { question, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  fill("plan", ...planView(plan, budget));
  run.disabled = false;
  run.textContent = plan.epsilon ? `Run, for epsilon ${plan.epsilon}` : "Run, free";
});

const answer = () => attempt(async () => {
  try {
    fill("result", ...answerView(await ask("v1/query?form=shown", planned.question, planned.key)));
    sql.focus();
    forgetPlan();
  } finally {
    if (token) await refresh();
  }
});

const reopen = (entry) => attempt(async () => {
  sql.value = entry.sql;
  forgetPlan();
  fill("result");
  const found = await ask(`v1/answers/${entry.id}?form=shown`);
  // The editor takes one query.
  if (found.answers) sql.value = "";
  fill("result", ...answerView(found));
});

function insert(name) {
  const spelt = /^[A-Za-z_]\w*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
  sql.setRangeText(spelt, sql.selectionStart, sql.selectionEnd, "end");
  sql.focus();
  forgetPlan();
}

function showDesk(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("desk").hidden = byId("sign-out").hidden = !signedIn;
  (signedIn ? sql : byId("token")).focus();
}

async function signIn() {
  try {
    const [schema, budget] = await Promise.all([ask("v1/schema"), refresh()]);
    fill("tables", ...tablesView(schema, insert));
    epsilon.value = budget.query_epsilon ?? epsilon.defaultValue;
    sql.placeholder = `SELECT COUNT(*) FROM ${schema.tables[0].name}`;
    sessionStorage.setItem("token", token);
    showDesk(true);
  } catch (problem) {
    signOut(problem.message);
  }
}

function signOut(reason) {
  token = null;
  sessionStorage.removeItem("token");
  for (const id of ["result", "problem", "history", "tables"]) fill(id);
  forgetPlan();
  sql.value = byId("budget").textContent = "";
  byId("sign-in-problem").textContent = reason;
  showDesk(false);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim().replace(/[^!-~]/g, "?");
  byId("token").value = "";
  signIn();
});
byId("sign-out").addEventListener("click", () => signOut(""));
byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  explain();
});
byId("ask").addEventListener("input", forgetPlan);
byId("ask").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  // A key that is held down must not go on to spend.
  if (!event.repeat) (planned ? answer : explain)();
});
run.addEventListener("click", answer);
if (token) signIn();
