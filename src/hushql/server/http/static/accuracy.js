// Chooses epsilon by the accuracy that is wanted. The figures come from the plan, which reads no private row, and from
// the analyst's own earlier answer. Each is taken to shrink in proportion as epsilon grows, and the new plan checks that.

import { element } from "./elements.js";

const LEAST_EPSILON = 0.0001, ROWS = 1000;

const twoFigures = (number) => Number(number.toPrecision(2));
export const percent = (ratio) => `${twoFigures(100 * ratio)}%`;

// The plan's expected errors, and the sizes that its keys need. In a report, each is named after its query too.
export function forecasts(plan) {
  const queries = plan.queries ? Object.entries(plan.queries).map(([name, each]) => [`${name}: `, each]) : [["", plan]];
  return {
    errors: queries.flatMap(([query, own]) => own.expected_errors.map((each) => ({ ...each, name: query + each.column }))),
    keys: queries.flatMap(([query, own]) => own.people_needed.map((each) => ({ ...each, name: query + each.columns.join(", ") }))),
  };
}

// Each goal is a `figure` that was, or would be, reached at some `epsilon`.
function goalsOf(plan, earlier) {
  const { errors, keys } = forecasts(plan), epsilon = plan.epsilon;
  return [
    ...errors.map((each) => ({ label: `${each.name} within ±`, figure: each.half_width, epsilon })),
    ...errors.map((each) => ({ label: `${each.name}, over 1,000 rows, within ±`, figure: each.half_width_times_size / ROWS, epsilon })),
    { label: "The median cell within ± %", figure: 100 * earlier?.error, epsilon: earlier?.entry.epsilon },
    ...keys.map((each) => ({ label: `People that ${each.example} needs in ${each.name}`, figure: each.people, epsilon })),
  ].filter((goal) => goal.figure > 0 && goal.epsilon > 0);
}

// Rounded up to two figures, so that the goal is met.
function epsilonFor(goal, wanted) {
  const exact = Math.max(LEAST_EPSILON, (goal.epsilon * goal.figure) / wanted);
  const step = 10 ** (Math.floor(Math.log10(exact)) - 1);
  return twoFigures(Math.ceil(exact / step - 1e-9) * step);
}

export function accuracyChooser(plan, earlier, spend) {
  const goals = goalsOf(plan, earlier);
  if (!goals.length) return null;
  const choice = element("select", { "aria-label": "What to make accurate", change: choose }, goals.map((goal) => element("option", {}, goal.label)));
  const wanted = element("input", { id: "wanted", "aria-label": "The figure wanted", inputmode: "decimal", size: 7, input: update });
  const use = element("button");
  let epsilon;

  function choose() {
    wanted.value = "";
    wanted.placeholder = twoFigures(goals[choice.selectedIndex].figure);
    update();
  }

  function update() {
    const figure = Number(wanted.value);
    epsilon = figure > 0 ? epsilonFor(goals[choice.selectedIndex], figure) : NaN;
    use.disabled = !Number.isFinite(epsilon);
    use.textContent = use.disabled ? "Use that epsilon" : `Use epsilon ${epsilon}`;
  }

  function submit(event) {
    event.preventDefault();
    spend(epsilon);
  }

  choose();
  return [element("h3", {}, "Choose epsilon by the accuracy you want"), element("form", { class: "row", submit }, choice, wanted, use)];
}
