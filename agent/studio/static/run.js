// The open run. The server holds all of its state; this keeps a copy and tells the panels when it changes.

import { UNREACHABLE, get, post } from "./api.js";
import { $, warn } from "./dom.js";

export class Run extends EventTarget {
  state = null;
  status = {};
  selected = null;
  edits = 0;
  #lastEdit = Promise.resolve();
  #lastLoad = Promise.resolve();
  #nextLoad = null;
  #stream = null;

  constructor(name) {
    super();
    this.name = name;
    this.path = `/runs/${encodeURIComponent(name)}`;
  }

  // Calls `show` whenever the value that `pick` gives has changed.
  watch(pick, show) {
    let shown;
    this.addEventListener("change", () => {
      const now = JSON.stringify(pick());
      if (now !== shown) show();
      shown = now;
    });
  }

  changed() {
    if (this.state) this.dispatchEvent(new Event("change"));
  }

  select(name) {
    this.selected = name;
    this.changed();
  }

  async open() {
    await this.load();
    this.#listen();
    // A browser allows few connections to one server, so hidden tabs give theirs up.
    document.addEventListener("visibilitychange", () => (document.hidden ? this.#stream.close() : this.#listen()));
  }

  // One at a time: callers who come meanwhile share the next.
  load() {
    this.#nextLoad ??= this.#lastLoad.then(async () => {
      this.#nextLoad = null;
      this.state = await get(this.path);
      this.changed();
    });
    this.#lastLoad = this.#nextLoad.catch(() => {});
    return this.#nextLoad;
  }

  // Sends actions in the order in which they were made, and resolves to the answer once the page shows its result.
  act(action, values) {
    warn("");
    this.edits += 1;
    this.changed();
    const done = this.#lastEdit.then(async () => {
      try {
        const answer = await post(`${this.path}/${action}`, typeof values === "function" ? values() : values);
        await this.load();
        return answer;
      } finally {
        this.edits -= 1;
        this.changed();
      }
    });
    this.#lastEdit = done.catch(() => {});
    return done;
  }

  #listen() {
    this.#stream?.close();
    this.#stream = new EventSource(`/api${this.path}/status`);
    this.#stream.onerror = () => warn(UNREACHABLE);
    this.#stream.onmessage = async ({ data }) => {
      const status = (this.latest = JSON.parse(data));
      if ($("#alert span").textContent === UNREACHABLE) warn("");
      if (status.version !== this.status.version) await this.load();
      // An idle status must not be shown beside the state from before the job's end.
      if (status === this.latest || status.busy) this.status = status;
      this.changed();
    };
  }
}
