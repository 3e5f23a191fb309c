// Unsaved edits go to the server at once. The browser holds them only until the server has them.

import { ask } from "./server.js";

const SEND_EVERY_MS = 500;
const RETRY_MS = 2000;
// How long the page that this one replaces may take to close.
const CLOSING_MS = 2000;

// Each page has its own id, and holds a lock of that name for as long as it is open.
export const tab = crypto.randomUUID();
const browser = (localStorage.browser ??= crypto.randomUUID());
/** The pages that this tab has shown. @type {string[]} */
const earlier = JSON.parse(sessionStorage.getItem("pages") ?? "[]");
sessionStorage.setItem("pages", JSON.stringify([...earlier.slice(-200), tab]));
navigator.locks.request(tab, () => new Promise(() => {}));

/** A tab that was duplicated has the other's history, though that is still open. @param {string} id */
function isClosed(id) {
  const options = earlier.includes(id) ? { signal: AbortSignal.timeout(CLOSING_MS) } : { ifAvailable: true };
  return navigator.locks.request(id, options, (lock) => Boolean(lock)).catch(() => false);
}

export class Drafts {
  /** @type {(() => Edit | null) | null} */
  #waiting = null;
  #sending = false;
  #number = 0;
  // The draft that this page went on from.
  #takenOver = "";

  /** @param {string} query Of the timeline. @param {string} name What tells it from any other person's, case's or kind's. */
  constructor(query, name) {
    this.query = query;
    this.prefix = `draft ${name} `;
    addEventListener("pagehide", () => this.#waiting && this.#hold(this.#waiting()));
  }

  // Above that of every draft so far.
  nextNumber() {
    return (this.#number = Math.max(this.#number + 1, Date.now()));
  }

  /** This person's drafts whose pages are closed: this tab's first, and then the newest. @param {boolean} serverHasAny */
  async find(serverHasAny) {
    /** @type {Draft[]} */
    const drafts = serverHasAny ? await ask(`drafts${this.query}&browser=${browser}`) : [];
    const held = Object.keys(localStorage).flatMap((key) => (key.startsWith(this.prefix) ? [JSON.parse(localStorage[key])] : []));
    /** @type {Map<string, Draft>} */
    const newest = new Map([...drafts, ...held].sort((one, other) => one.number - other.number).map((each) => [each.tab, each]));
    const left = [];
    let inAnotherTab = false;
    for (const draft of [...newest.values()].reverse().filter((each) => each.tab !== tab)) {
      const { edit } = draft;
      if (!edit) {
        await this.#post(draft, "");
        continue;
      }
      if (await isClosed(draft.tab)) left.push({ ...draft, edit, ofThisTab: earlier.includes(draft.tab) });
      else inAnotherTab = true;
    }
    left.sort((one, other) => Number(other.ofThisTab) - Number(one.ofThisTab) || other.number - one.number);
    return { left, inAnotherTab };
  }

  /** The next draft that is kept replaces this one. @param {Draft} draft */
  takeOver(draft) {
    this.#takenOver = draft.tab;
  }

  /** @param {() => Edit | null} current What is on screen when it is called, or null if that is saved. */
  keep(current) {
    this.#waiting = current;
    if (!this.#sending) this.#send();
    // An end to the draft does not wait its turn, since the page is often left right after it.
    else if (!current()) this.#post(this.#hold(null)).catch(() => {});
  }

  async #send() {
    this.#sending = true;
    while (this.#waiting) {
      const current = this.#waiting;
      this.#waiting = null;
      let waitMs = SEND_EVERY_MS;
      try {
        await this.#post(this.#hold(current()));
      } catch {
        [this.#waiting, waitMs] = [current, RETRY_MS];
      }
      await new Promise((done) => setTimeout(done, waitMs));
    }
    this.#sending = false;
  }

  /** @param {Draft} draft */
  async #post(draft, takenOver = this.#takenOver) {
    await ask(`draft${this.query}${takenOver && `&taken_over=${takenOver}`}`, draft, !draft.edit);
    if (takenOver === this.#takenOver) this.#takenOver = "";
    const key = this.prefix + draft.tab;
    if (JSON.parse(localStorage.getItem(key) ?? "{}").number <= draft.number) localStorage.removeItem(key);
  }

  /** @param {Edit | null} edit @returns {Draft} */
  #hold(edit) {
    const draft = { tab, browser, number: this.nextNumber(), edit };
    try {
      localStorage.setItem(this.prefix + tab, JSON.stringify(draft));
      if (this.#takenOver) localStorage.removeItem(this.prefix + this.#takenOver);
    } catch {
      // The browser's storage is full. The server's draft remains.
    }
    return draft;
  }
}
