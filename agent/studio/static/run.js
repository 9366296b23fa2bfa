// The open run. The server holds all of its state; this keeps a copy and tells the panels when it changes.

import { UNREACHABLE, get, post } from "./api.js";
import { $, warn } from "./dom.js";

export class Run extends EventTarget {
  state = null;
  status = {};
  selected = null;
  tool = "arrow";
  edits = 0; // Actions that have not been answered yet.
  refusals = 0;
  held = new Map(); // Arrows that are being changed, by their objects' names, until the server has them.
  mark = null; // What else is being drawn: a first arrow, a stroke, a box, the crop or the horizon.
  ghosts = null;
  #lastEdit = Promise.resolve();
  #lastLoad = Promise.resolve();
  #nextLoad = null;
  #stream = null;

  constructor(name) {
    super();
    this.name = name;
    this.path = `/runs/${encodeURIComponent(name)}`;
  }

  get busy() {
    return Boolean(this.state.busy || this.status.busy);
  }

  get objects() {
    return this.state.objects.map((one) => (this.held.has(one.name) ? { ...one, arrow: this.held.get(one.name) } : one));
  }

  object(name = this.selected) {
    return this.objects.find((one) => one.name === name);
  }

  // Calls `show` whenever the value that `pick` gives has changed, and after a refusal, to restore what is saved.
  watch(pick, show) {
    let shown;
    this.addEventListener("change", () => {
      const [before, now] = [shown, JSON.stringify([pick(), this.refusals])];
      if ((shown = now) !== before) show();
    });
  }

  changed() {
    if (this.state) this.dispatchEvent(new Event("change"));
  }

  set(changes) {
    Object.assign(this, changes).changed();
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
      if (!this.object()) this.selected = this.objects.findLast(({ found, role }) => !found && !role)?.name ?? null;
      this.changed();
    });
    this.#lastLoad = this.#nextLoad.catch(() => {});
    return this.#nextLoad;
  }

  // Sends actions in the order in which they were made, and resolves to the answer once the page shows its result.
  act(action, values) {
    warn("");
    this.set({ edits: this.edits + 1 });
    const done = this.#lastEdit.then(async () => {
      try {
        const answer = await post(`${this.path}/${action}`, typeof values === "function" ? values() : values);
        await this.load();
        this.selected = answer?.name ?? this.selected;
        return answer;
      } catch (error) {
        this.refusals += 1;
        throw error;
      } finally {
        this.set({ edits: this.edits - 1 });
      }
    });
    this.#lastEdit = done.catch(() => {});
    // A promise of its own, so that a refusal which the caller leaves alone is unhandled, and so is shown.
    return done.then();
  }

  #listen() {
    this.#stream?.close();
    this.#stream = new EventSource(`/api${this.path}/status`);
    // Asking for the run tells a studio that has stopped from one that has started again.
    this.#stream.onerror = () => get(this.path).catch((error) => warn(error.message));
    this.#stream.onmessage = async ({ data }) => {
      const [before, status] = [this.status, JSON.parse(data)];
      if ($("#alert span").textContent === UNREACHABLE) warn("");
      // The state from before a job's end must not be shown as if it were idle.
      this.state.busy = this.busy;
      this.set({ status });
      if (status.version !== before.version || status.finished !== before.finished) await this.load();
    };
  }
}
