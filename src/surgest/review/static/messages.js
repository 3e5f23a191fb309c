// The one place for a case's messages, beside the timeline.

import { byId, element } from "./common.js";

/** @param {string} text @param {boolean} isProblem */
export function say(text, isProblem = false) {
  Object.assign(byId("saved"), { textContent: text, className: isProblem ? "problem" : "" });
}

/** A message with a button. @param {string} text @param {string} title @param {() => void} onclick */
export function offer(text, title, onclick) {
  say(`${text} `);
  byId("saved").append(element("button", { id: "offer", onclick }, title));
}
