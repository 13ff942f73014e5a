// The only way to spend. A question gets an idempotency key before it is first sent, and keeps that key, across reloads
// too, until its outcome is known. So whichever way it is sent again, the server charges it once.

// A first try that ends in one of these has told all: the server charged nothing, or its message says what it charged.
const FINAL = [403, 408, 413, 422, 429, 500];

// Two spellings of an amount are one question.
const identity = ({ route, body }) => JSON.stringify([route, { ...body, epsilon: Number(body.epsilon), delta: Number(body.delta) }]);

export class Purchases {
  #session;

  constructor(session) {
    this.#session = session;
  }

  // The questions that may have been charged, and whose answers have not come.
  get unsettled() {
    return this.#session.recall("unsettled") ?? [];
  }

  find(question) {
    return this.unsettled.find((each) => identity(each.question) === identity(question));
  }

  forget({ key }) {
    this.#session.keep({ unsettled: this.unsettled.filter((each) => each.key !== key) });
  }

  async buy(question, signal) {
    const earlier = this.find(question);
    const purchase = earlier ?? { question, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    if (!earlier) this.#session.keep({ unsettled: [...this.unsettled, purchase] });
    try {
      const { route, body } = purchase.question;
      const answer = await this.#session.request(`v1/${route}?form=drawn`, { body, key: purchase.key, signal });
      this.forget(purchase);
      return answer;
    } catch (problem) {
      if (!earlier && FINAL.includes(problem.status)) this.forget(purchase);
      throw problem;
    }
  }
}
