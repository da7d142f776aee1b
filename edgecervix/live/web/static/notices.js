// What comes and goes: the answer to an action, and a tone for when her eyes are on the patient.

import { element, say } from "./words.js";

const GOOD_MS = 2500;
const BAD_MS = 10000;

let timer;
let audio;

export function notify(text, good) {
  clearTimeout(timer);
  say("notice", text);
  element("notice").className = good ? "live" : "alarm";
  timer = setTimeout(() => say("notice", ""), good ? GOOD_MS : BAD_MS);
}

// Browsers allow sound only if it is first asked for during a press.
export function allowSound() {
  audio ??= new AudioContext();
  audio.resume().catch(() => {});
}

export function chime() {
  allowSound();
  if (audio.state !== "running") return; // or it would sound at the next press
  for (const [start, frequency] of [[0, 880], [0.25, 1175]]) {
    const tone = new OscillatorNode(audio, { frequency });
    tone.connect(new GainNode(audio, { gain: 0.2 })).connect(audio.destination);
    tone.start(audio.currentTime + start);
    tone.stop(audio.currentTime + start + 0.2);
  }
}
