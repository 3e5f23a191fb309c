// Asking the server. A restarted one has a new token, which a tab that was left open learns from any newer tab.

let base = new URL(".", location.href).pathname;
localStorage.setItem("address", base);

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
  if (response && response.status !== 403) {
    const { detail } = await response.json().catch(() => ({ detail: "The server failed. Its terminal says why." }));
    throw new Refusal(detail, response.status);
  }
  const newest = localStorage.getItem("address") ?? base;
  if (newest === base) throw new Refusal("surgest review has stopped. Start it again, and open its new address in another tab.", 0);
  history.replaceState(null, "", location.href.replace(base, newest));
  base = newest;
  return request(path, body, keepalive);
}

/** @param {string} path @param {object} [body] @param {boolean} [keepalive] @returns {Promise<any>} */
export const ask = async (path, body, keepalive) => (await request(path, body, keepalive)).json();
