// Asking the server. A restarted one prints a new address, which a tab that was left open learns from any newer tab.

let base = new URL(".", location.href).pathname;
// A personal link outlasts the server. It is never stored, and never takes on another's address.
export const linkName = /\/link-([\w-]{6})[\w-]{26}\/$/.exec(base)?.[1] ?? "";
if (!linkName) localStorage.setItem("address", base);

export class Refusal extends Error {
  /** @param {string} message @param {number} status 0 where the server was not reached. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path */
export const address = (path) => `${base}api/${path}`;

/** @param {string} path @param {object} [body] @param {boolean} [keepalive] Whether a small body is sent even if the page is left. @returns {Promise<Response>} */
export async function request(path, body, keepalive) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive };
  const response = await fetch(address(path), body && post).catch(() => null);
  if (response?.ok) return response;
  const { detail } = (await response?.json().catch(() => null)) ?? {};
  const status = response?.status ?? 0;
  if (detail) throw new Refusal(detail, status);
  if (status === 413) throw new Refusal("The proxy refuses so large a timeline. Its limit on a request's size must be raised.", status);
  // A proxy answers with 502 to 504 for a server that it cannot reach.
  if (status && status !== 403 && status < 502) throw new Refusal("The server failed. Its terminal says why.", status);
  if (linkName) throw new Refusal(status === 403 ? "Your link no longer works. Ask the study's lead for a new one." : "The server cannot be reached. Try again later.", 0);
  const newest = localStorage.getItem("address") ?? base;
  if (newest === base) throw new Refusal("surgest review has stopped. Start it again, and open its new address in another tab.", 0);
  history.replaceState(null, "", location.href.replace(base, newest));
  base = newest;
  return request(path, body, keepalive);
}

/** @param {string} path @param {object} [body] @param {boolean} [keepalive] @returns {Promise<any>} */
export const ask = async (path, body, keepalive) => (await request(path, body, keepalive)).json();
