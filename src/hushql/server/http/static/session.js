// One analyst's time in this tab: their token, their requests, and what is kept for them across a reload.
// Once it is closed, no request of its own can succeed and nothing more is kept.

const KEPT = "hushql";

// Why a request gave no answer. `status` is 0 unless it was hushql that said so.
export class Problem extends Error {
  constructor(status, { message, ...details }) {
    super(message);
    Object.assign(this, details, { status });
  }
}

export class Session {
  #closing = new AbortController();
  #kept;
  #ended;

  // What an earlier load of the page kept, if somebody was signed in.
  static resumable() {
    return JSON.parse(sessionStorage.getItem(KEPT));
  }

  // `kept` has at least the token. `ended` is called once, with the reason, when the session closes.
  constructor(kept, ended) {
    this.#kept = kept;
    this.#ended = ended;
  }

  get signal() {
    return this.#closing.signal;
  }

  recall(name) {
    return this.#kept[name];
  }

  keep(values = {}) {
    if (!this.signal.aborted) sessionStorage.setItem(KEPT, JSON.stringify(Object.assign(this.#kept, values)));
  }

  close(reason = "") {
    if (this.signal.aborted) return;
    this.#closing.abort();
    sessionStorage.removeItem(KEPT);
    this.#ended(reason);
  }

  async request(path, { body, key, signal = this.signal } = {}) {
    const headers = { Authorization: `Bearer ${this.#kept.token}`, "Content-Type": "application/json", ...(key && { "Idempotency-Key": key }) };
    let response, content;
    try {
      const options = { method: body ? "POST" : "GET", body: JSON.stringify(body), signal: AbortSignal.any([signal, this.signal]) };
      response = await fetch(path, { ...options, headers });
      content = await response.json();
    } catch {
      const what = response?.ok === false ? `could not be reached (status ${response.status})` : "did not answer";
      throw new Problem(0, { message: signal.aborted ? "You stopped waiting for the server." : `The server ${what}.` });
    }
    if (response.ok) return content;
    // A proxy on the way may answer in JSON of its own.
    if (!content?.error || !content.message) throw new Problem(0, { message: `The server could not be reached (status ${response.status}).` });
    if (response.status === 401) this.close(content.message);
    throw new Problem(response.status, content);
  }
}
