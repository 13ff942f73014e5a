// What a question would cost, how accurate its answer would be, and what might be missing from it.

import { accuracyChooser, forecasts, percent } from "./accuracy.js";
import { amount, button, element, list, soft } from "./elements.js";

// Why the budget cannot cover a plan, or null. A question with a wanted accuracy stops when the budget does.
export function shortfall(plan, question, budget) {
  if (plan.delta > budget.found.delta.remaining) return `It needs delta ${plan.delta}, and you have ${budget.found.delta.remaining} left.`;
  const isShort = plan.epsilon > budget.left && !(question.body.within && budget.left > 0);
  return isShort ? `It costs epsilon ${amount(plan.epsilon)}, and you have ${amount(budget.left)} left. That is more than you have.` : null;
}

export function planView({ question, plan, earlier, isRetry }, budget, { spend, open }) {
  const { errors, keys } = forecasts(plan), within = question.body.within;
  const short = !isRetry && shortfall(plan, question, budget);
  const cost = isRetry ? "This is the run that has no answer yet. It is charged only once." : costText(plan, within, budget.left);
  const isUnforeseen = errors.some((each) => each.half_width === null && each.half_width_times_size === null);
  return [
    element("h2", {}, "Plan"),
    element("p", { class: short ? "problem" : false }, short || cost),
    earlier && element("p", {}, earlierText(earlier, plan), " ", button(`Open answer ${earlier.entry.id}, free`, () => open(earlier.entry), "link")),
    keys.length > 0 && keysWarning(keys),
    errors.length > 0 && [
      element("h3", {}, `Expected error, at 95%${within ? ", if all of it is spent" : ""}`),
      element("dl", {}, errors.map((each) => [element("dt", {}, each.name), element("dd", {}, each.text)])),
    ],
    accuracyChooser(plan, earlier, spend),
    isUnforeseen && !within && question.route === "query" && element("p", {}, soft("Where the error cannot be told in advance, fill in “Accuracy wanted”. hushql then spends only what that takes.")),
    list(plan.notes, "notes"),
    plan.parts.length > 0 && element(
      "details", {},
      element("summary", {}, "How it is measured"),
      plan.steps && element("pre", {}, plan.steps.join("\n")),
      list(plan.parts.map((part) => `Epsilon ${Number(part.epsilon.toPrecision(3))} for ${part.purpose}${part.queries ? `, in ${part.queries.join(", ")}` : ""}`), "notes"),
    ),
  ];
}

function costText(plan, within, left) {
  if (!plan.epsilon) return "It reads no private row, so it is free.";
  const cost = `epsilon ${amount(plan.epsilon)}${plan.delta ? ` and delta ${plan.delta}` : ""}`;
  if (within) return `It spends only what ± ${amount(100 * within)}% takes for the median cell, and at most ${cost}. You have ${amount(left)} left.`;
  return `It costs ${cost}, and you have ${amount(left)} left. You would have ${amount(left - plan.epsilon)}.`;
}

function earlierText({ entry, error }, plan) {
  const asked = `You asked this before, for epsilon ${amount(entry.epsilon)}.`;
  if (!error || !plan.epsilon) return asked;
  return `${asked} Its median cell was within ± ${percent(error)}, which suggests about ± ${percent((error * entry.epsilon) / plan.epsilon)} now.`;
}

function keysWarning(keys) {
  return element(
    "div", { class: "warning" },
    element("p", {}, element("strong", {}, "Small groups will be missing. "), "If no group is large enough, the answer has no rows and is still charged."),
    element("dl", {}, keys.map((each) => [element("dt", {}, each.name), element("dd", {}, each.text)])),
    element("p", {}, "A person with n values counts 1/n towards each. To get every group, list the values in WHERE, with IN or, for dates and whole numbers, BETWEEN."),
  );
}
