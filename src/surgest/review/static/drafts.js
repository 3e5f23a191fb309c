// Unsaved edits go to the server at once. The browser holds them only until the server has them.

import { ask } from "./server.js";

const SEND_EVERY_MS = 500;
const RETRY_MS = 2000;

const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.setItem("tab", tab);

export class Drafts {
  /** @type {(() => Edit | null) | null} */
  #waiting = null;
  #sending = false;
  // This tab, and any whose draft it has taken over.
  #tabs = [tab];

  /** @param {string} query Of the timeline. @param {string} basis */
  constructor(query, basis) {
    this.query = query;
    // Another workspace may have had this port, and a case of this name.
    this.prefix = `draft ${query} ${basis.split("-")[0]} `;
    addEventListener("pagehide", () => this.#hold(this.#waiting?.() ?? null));
  }

  /** This tab's own, or else the newest. @returns {Promise<Draft | undefined>} */
  async restore() {
    const held = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    /** @type {Draft[]} */
    const found = [await ask(`draft${this.query}&tab=${tab}`), ...held.map((key) => JSON.parse(localStorage[key]))].filter(Boolean);
    const [draft] = found.sort((one, other) => Number(other.tab === tab) - Number(one.tab === tab) || other.number - one.number);
    if (draft) this.#tabs.push(draft.tab);
    return draft;
  }

  /** @param {() => Edit | null} current What is on screen when it is called, or null if that is saved. */
  keep(current) {
    this.#waiting = current;
    if (!this.#sending) this.#send();
  }

  async #send() {
    this.#sending = true;
    while (this.#waiting) {
      const current = this.#waiting;
      const draft = this.#hold(current());
      this.#waiting = null;
      let waitMs = SEND_EVERY_MS;
      try {
        await (draft ? ask(`draft${this.query}`, draft) : ask(`draft/drop${this.query}`, this.#tabs));
        for (const each of this.#tabs) localStorage.removeItem(this.prefix + each);
      } catch {
        [this.#waiting, waitMs] = [current, RETRY_MS];
      }
      await new Promise((done) => setTimeout(done, waitMs));
    }
    this.#sending = false;
  }

  /** @param {Edit | null} edit */
  #hold(edit) {
    const draft = edit && { tab, number: Date.now(), edit };
    try {
      if (draft) localStorage.setItem(this.prefix + tab, JSON.stringify(draft));
    } catch {
      // The browser's storage is full. The server's draft remains.
    }
    return draft;
  }
}
