// The button that retrains the model of the proposals, and its progress.

import { byId, control, messageOf } from "./common.js";
import { ask } from "./server.js";

const POLL_MS = 700;

/** @param {() => void} onDone Called when a run that this page watched has succeeded. @param {(problem: string) => void} [onFailure] */
export function showRetraining(onDone, onFailure) {
  const bar = /** @type {HTMLProgressElement} */ (byId("progress"));

  /** @param {object | undefined} body With one, a run is started. @param {boolean} wasRunning */
  async function follow(body, wasRunning) {
    /** @type {RetrainingStatus} */
    const status = await ask("retraining", body).catch((error) => ({ running: false, share: 0, problem: messageOf(error) }));
    Object.assign(bar, { hidden: !status.running, value: status.share });
    control("retrain").disabled = status.running;
    Object.assign(byId("retraining-step"), { textContent: status.problem ?? status.step, className: status.problem ? "problem" : "" });
    if (status.running) setTimeout(() => follow(undefined, true), POLL_MS);
    else if (wasRunning && status.problem) onFailure?.(status.problem);
    else if (wasRunning) onDone();
  }

  byId("retraining").hidden = false;
  byId("retrain").onclick = () => {
    // Until the server answers, the page would still say that the last run has ended.
    byId("retraining-step").textContent = "Starting";
    follow({}, true);
  };
  follow(undefined, false);
}
