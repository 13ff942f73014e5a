// Explain and Run. A plan belongs to the question that it explains, and counts only while the form still asks that.
// So nothing can be run until its cost has been shown.

import { amount, button, element, fill } from "./elements.js";
import { planView, shortfall } from "./plan.js";
import { problemView } from "./problem.js";
import { Purchases } from "./purchases.js";
import { faultOf, isSame, readQuestion } from "./question.js";

const EXPLAINS = { query: "v1/explain", report: "v1/report/explain" };

export class Asking {
  #part;
  #desk;
  #purchases;
  #explained = null;
  // The request under way, if there is one: what it is `doing`, and how to `stop` waiting for it.
  #work = null;

  constructor(part, desk) {
    this.#part = part;
    this.#desk = desk;
    this.#purchases = new Purchases(desk.session);
    part("epsilon").value = desk.budget.found.query_epsilon ?? part("epsilon").value;
    part("mechanism").append(...desk.schema.mechanisms.map((name) => element("option", {}, name)));
    desk.editor.watch(() => this.render());
    part("ask").addEventListener("input", () => this.render());
    part("ask").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#explain();
    });
    part("run").addEventListener("click", () => this.#run());
    part("stop").addEventListener("click", () => this.#work?.stop.abort());
    part("desk-main").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      // A key that is held down must not go on to spend.
      if (event.repeat) return;
      if (part("run").disabled) this.#explain();
      else this.#run();
    });
  }

  get #question() {
    return readQuestion(this.#desk.editor.text, this.#part);
  }

  render() {
    const part = this.#part, question = this.#question, work = this.#work;
    if (this.#explained && !isSame(this.#explained.question, question)) this.#setPlan(null);
    const { plan, isRetry } = this.#explained ?? {};
    const isShort = plan && !isRetry && shortfall(plan, question, this.#desk.budget);
    const cost = plan?.epsilon ? `for ${question.body.within ? "at most " : ""}epsilon ${amount(plan.epsilon)}` : "free";
    part("run").disabled = Boolean(work || !plan || isShort);
    part("run").textContent = !plan || work ? "Run" : isRetry ? "Run again, charged only once" : `Run${question.route === "report" ? " the report" : ""}, ${cost}`;
    part("within").disabled = question.route === "report";
    part("epsilon-label").textContent = question.body.within ? "Epsilon, at most" : "Epsilon";
    part("stop").hidden = !work;
    part("ask").setAttribute("aria-busy", Boolean(work));
    const hint = isShort ? "Your budget cannot cover this." : plan ? "Ctrl+Enter runs it." : "Ctrl+Enter explains, and then runs.";
    part("status").textContent = work?.doing ?? hint;
    fill(part("unsettled"), work ? [] : this.#purchases.unsettled.map((each) => this.#unsettledView(each)));
  }

  #setPlan(explained) {
    const { budget, answers } = this.#desk;
    const spend = (epsilon) => {
      this.#part("epsilon").value = epsilon;
      this.#explain().then(() => this.#part("plan").focus());
    };
    this.#explained = explained;
    fill(this.#part("plan"), explained && planView(explained, budget, { spend, open: (entry) => answers.open(entry) }));
  }

  #unsettledView(purchase) {
    const forget = () => {
      this.#purchases.forget(purchase);
      this.#setPlan(null);
      this.render();
      this.#desk.editor.focus();
    };
    return [
      element("p", {}, element("strong", {}, "This run has no answer yet, and may have been charged. "), "Trying again charges it only once. If you forget it, running it again is a new charge."),
      element("pre", { class: "brief" }, purchase.question.body.sql),
      element("div", { class: "row" }, button("Try again", () => this.#buy(purchase.question), "main"), button("Forget it", forget)),
    ];
  }

  #explain() {
    const question = this.#question, { session, budget } = this.#desk;
    return this.#attempt("Explaining…", question, async (signal) => {
      this.#setPlan(null);
      if (faultOf(question)) throw new Error(faultOf(question));
      const [plan] = await Promise.all([session.request(EXPLAINS[question.route], { body: question.body, signal }), budget.refresh()]);
      const entry = budget.history.findLast((each) => each.answered && each.sql.trim() === question.body.sql);
      const answer = entry && (await session.request(`v1/answers/${entry.id}?form=drawn`, { signal }).catch(() => null));
      const earlier = entry && { entry, error: answer?.relative_error };
      this.#setPlan({ question, plan, earlier, isRetry: Boolean(this.#purchases.find(question)) });
    });
  }

  #run() {
    return this.#buy(this.#explained.question);
  }

  #buy(question) {
    return this.#attempt("Running…", question, async (signal) => {
      try {
        const answer = await this.#purchases.buy(question, signal);
        this.#setPlan(null);
        this.#desk.answers.show(answer, question.body.sql);
      } catch (problem) {
        // A busy server has changed nothing. After any other failure, the plan's figures may be out of date.
        if (problem.status !== 429) this.#setPlan(null);
        throw problem;
      } finally {
        this.#desk.budget.refresh();
      }
    });
  }

  async #attempt(doing, question, work) {
    if (this.#work) return;
    this.#work = { doing, stop: new AbortController() };
    fill(this.#part("problem"));
    this.render();
    try {
      await work(this.#work.stop.signal);
    } catch (problem) {
      fill(this.#part("problem"), problemView(problem, question.body.sql));
    } finally {
      this.#work = null;
      this.render();
      // The button that was pressed may be gone or disabled by now.
      if (document.activeElement === document.body || document.activeElement.disabled) this.#part("explain").focus({ preventScroll: true });
    }
  }
}
