// The video and its clock. The clock also works while there is no video to show.

import { byId, messageOf } from "./common.js";
import { address, ask } from "./server.js";
import { playInPieces } from "./stream.js";

// A browser rounds the time that it is given, and must not land before a gesture's start.
const NUDGE_S = 0.001;
const SPEEDS = [0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4];

export class Player {
  #timeS = 0;
  #rateHz = 25;
  /** The stretch that is played by itself, until the video is moved. @type {Span | null} */
  #excerpt = null;
  /** Called when something else has moved it, such as a media key. @type {(timeS: number) => void} */
  onScrub = () => {};

  /** @param {string | null} query Of the case, if it has a video. */
  constructor(query) {
    this.video = /** @type {HTMLVideoElement} */ (byId("video"));
    this.video.onclick = () => this.toggle();
    this.video.onloadedmetadata = () => (this.#excerpt ? this.playExcerpt(this.#excerpt) : this.seek(this.#timeS));
    this.video.onseeking = () => Math.abs(this.timeS - this.#timeS) > 10 * NUDGE_S && this.onScrub(this.timeS);
    // What plays in a hidden tab is not watched.
    document.addEventListener("visibilitychange", () => this.video.pause());
    if (query) this.#load(query).catch((error) => this.#say(messageOf(error)));
    else byId("video-note").textContent = "This case has no video.";
  }

  get timeS() {
    return this.video.readyState ? this.video.currentTime : this.#timeS + NUDGE_S;
  }

  // The time without the nudge, to a thousandth of a second.
  get markedS() {
    return Math.max(0, Math.round(1000 * (this.timeS - NUDGE_S)) / 1000);
  }

  get playing() {
    return !this.video.paused;
  }

  /** @param {number} timeS */
  seek(timeS) {
    [this.#timeS, this.#excerpt] = [Math.max(0, timeS), null];
    if (this.video.readyState) this.video.currentTime = this.#timeS + NUDGE_S;
  }

  /** @param {number} count */
  stepFrames(count) {
    this.video.pause();
    this.seek((Math.floor(this.timeS * this.#rateHz) + count) / this.#rateHz);
  }

  /** @param {Span} excerpt */
  playExcerpt(excerpt) {
    this.seek(excerpt[0]);
    this.#excerpt = excerpt;
    if (this.video.readyState) this.video.play().catch(() => {});
  }

  // Once for every frame that is drawn.
  stopAfterExcerpt() {
    if (this.playing && this.#hasPlayedExcerpt) this.video.pause();
  }

  get #hasPlayedExcerpt() {
    return this.#excerpt !== null && (this.video.ended || this.timeS >= this.#excerpt[1]);
  }

  // At the end of an excerpt, it plays that again.
  toggle() {
    if (this.playing) this.video.pause();
    else if (this.#excerpt && this.#hasPlayedExcerpt) this.playExcerpt(this.#excerpt);
    else if (this.video.src) this.video.play().catch(() => {});
  }

  /** @param {number} steps */
  changeSpeed(steps) {
    const speed = SPEEDS[SPEEDS.findIndex((each) => each >= this.video.playbackRate) + steps];
    if (speed) this.video.defaultPlaybackRate = this.video.playbackRate = speed;
  }

  /** @param {string} problem */
  #say(problem) {
    byId("video-note").textContent = problem && `The video cannot be shown: ${problem}`;
  }

  /** @param {string} query */
  async #load(query) {
    /** @type {Stream} */
    const stream = await ask(`stream${query}`);
    this.video.hidden = false;
    if (stream.as_it_is) {
      this.#rateHz = stream.file_rate_hz;
      this.video.src = address(`stream/file${query}`);
      // The browser may lack the codec, or the server may have been restarted.
      await new Promise((failed) => (this.video.onerror = failed));
      this.#timeS = this.video.currentTime || this.#timeS;
    }
    this.#rateHz = stream.segment_rate_hz;
    this.video.onerror = () => this.#say("this browser cannot decode it.");
    await playInPieces(this.video, query, stream, (problem) => this.#say(problem));
  }
}
