// Buttons for the page's commands and labels, each showing its key, and the one handler of key presses.

import { byId, element } from "./common.js";

/** @typedef {{ id: string, title: string, keys: string[], run: () => void, applies?: () => boolean }} Command A key is written as it is shown. */

/** @type {Record<string, string>} */
const NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space" };

/** @param {KeyboardEvent} event */
function keyOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // AltGr, which types [ and ] on many keyboards, arrives as Ctrl with Alt.
  const command = (ctrlKey && !altKey) || metaKey ? "Ctrl+" : altKey && key in NAMES ? "Alt+" : "";
  const isLetter = /^[a-z]$/i.test(key);
  return `${command}${shiftKey && (isLetter || key in NAMES) ? "Shift+" : ""}${NAMES[key] ?? (isLetter ? key.toUpperCase() : key)}`;
}

/** As the server gives it. @param {string} key */
export const labelKey = (key) => (/[A-Z]/.test(key) ? `Shift+${key}` : key.toUpperCase());

/** @param {string} id Of their place. @param {Command[]} commands */
export function showCommands(id, commands) {
  const buttons = commands.map(({ id, title, keys, run }) => element("button", { id, onclick: run }, `${title} `, element("kbd", {}, keys[0] ?? "")));
  byId(id).replaceChildren(...buttons);
  return buttons;
}

/** @param {() => Command[]} commands Those that hold at the moment. */
export function listenForKeys(commands) {
  // What a field held before it was typed in.
  let entered = "";
  addEventListener("focusin", ({ target }) => void (entered = /** @type {HTMLInputElement} */ (target).value));
  addEventListener("keydown", (event) => {
    const [key, target] = [keyOf(event), /** @type {HTMLElement} */ (event.target)];
    if (target.matches("input:not([type=range]), select")) {
      if (key === "Escape" && target instanceof HTMLInputElement) target.value = entered;
      // Leaving a field is what enters its value.
      if (["Enter", "Escape", "Ctrl+S", "Ctrl+Enter"].includes(key)) target.blur();
      if (key !== "Ctrl+S" && key !== "Ctrl+Enter") return;
    }
    const command = commands().find((each) => each.keys.includes(key) && (each.applies?.() ?? true));
    // These two keys belong to a button or a link that was reached with Tab.
    if (!command || (key === "Space" && target.matches("button:focus-visible")) || (key === "Enter" && target.matches("a, button"))) return;
    event.preventDefault();
    event.stopPropagation();
    byId("viewer").scrollIntoView({ block: "nearest" });
    if (!event.repeat || /[←→,.+=-]|Z$/.test(key)) command.run();
  }, true);
  // A button gives up the focus, or Space would press it again.
  addEventListener("click", (event) => event.detail && /** @type {HTMLElement} */ (event.target).closest("button")?.blur());
}
