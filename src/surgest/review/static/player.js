// The video and its clock. The clock also works while there is no video to show.

import { ask, byId, percent } from "./common.js";

const POLL_MS = 300;
// A browser rounds the time that it is given, and must not land before a gesture's start.
const NUDGE_S = 0.001;

export class Player {
  #timeS = 0;
  #query;

  constructor() {
    this.video = byId("video");
    this.video.onloadedmetadata = () => this.seek(this.#timeS);
    // By the video's own slider, and not by `seek`.
    this.video.onseeking = () => Math.abs(this.timeS - this.#timeS) > 10 * NUDGE_S && this.onScrub?.(this.timeS);
  }

  // A copy for the browser shows only the window of the track that is being edited.
  open(query, hasVideo) {
    this.#timeS = this.markedS;
    this.#query = query;
    if (hasVideo) this.#load(query, false);
    else byId("video-note").textContent = "This case has no video.";
  }

  get timeS() {
    return this.video.readyState ? this.video.currentTime : this.#timeS + NUDGE_S;
  }

  // The time without the nudge, to a hundredth of a second.
  get markedS() {
    return Math.round(100 * (this.timeS - NUDGE_S)) / 100;
  }

  get playing() {
    return !this.video.paused;
  }

  seek(timeS) {
    this.#timeS = Math.max(0, timeS);
    if (this.video.readyState) this.video.currentTime = this.#timeS + NUDGE_S;
  }

  toggle() {
    if (this.playing) this.video.pause();
    else if (this.video.readyState) this.video.play().catch(() => {});
  }

  async #load(query, proxy) {
    const address = `${query}&proxy=${proxy}`;
    const { ready, share_done, problem } = await ask(`playback${address}`).catch((error) => ({ problem: error.message }));
    if (query !== this.#query) return;
    const say = (text) => (byId("video-note").textContent = text);
    if (problem) return say(`The video cannot be shown: ${problem}`);
    if (!ready) {
      say(share_done ? `Making a copy that the browser can play: ${percent(share_done)}. It is kept for next time.` : "Opening the video…");
      return setTimeout(() => this.#load(query, proxy), POLL_MS);
    }
    say("");
    this.video.onerror = () => (proxy ? say("This browser cannot play H.264 video.") : this.#load(query, true));
    Object.assign(this.video, { hidden: false, src: `api/video${address}` });
  }
}
