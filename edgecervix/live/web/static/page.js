// Joins the parts of the page, and says what its keys and buttons do.

import { Feed } from "./feed.js";
import { listen } from "./keys.js";
import { LatencyPanel } from "./latency.js";
import { LookBack } from "./lookback.js";
import { allowSound, chime, notify } from "./notices.js";
import { Picture } from "./picture.js";
import { ACID_DUE_S, showExam, showPrompt, showSource } from "./status.js";
import { element, say, words } from "./words.js";

const DOUBLE_TAP_MS = 500; // a second press within this is a slip, not a decision
const CONFIRM_MS = 4000;
const ACID_QUESTION_MS = 8000;
const UNSURE_MS = 600; // an unsure outline stays so for this long, or it would flicker
const ANSWER_MS = 15000;
const ZOOM_STEP = 1.5;

const picture = new Picture(element("picture"));
const latency = new LatencyPanel(element("latency-panel"), element("latency-plot"), element("latency-table"));
const lookBack = new LookBack(render);

let status = { signal: "connecting" };
let frame = {};
let knownExam; // it outlasts a lost connection
let discarding = null; // the capture for which Discard has had its first press, and when
let acidQuestionUntil = 0;
let unsureUntil = 0;
let lastPress = {};

function render() {
  lookBack.render(status);
  showSource(status, frame.hint, lookBack.hidesLive);
  showExam(status);
  showPrompt(status, performance.now() < acidQuestionUntil);
  const state = picture.showOutline ? picture.unsure && words.outline_unsure : words.outline_hidden;
  say("outline-state", frame.outline === null ? words.outline_unavailable : state);
  const { target } = lookBack;
  if (discarding && (discarding.number !== target?.number || performance.now() > discarding.at + CONFIRM_MS)) {
    discarding = null;
  }
  say("discard", !target?.discarded && words.button[discarding ? "confirm" : "discard"]);
  say("restore", target?.discarded && words.button.restore);
}

function update(next, bitmap) {
  const otherExam = next.exam !== status.exam;
  if ("exam" in next && next.exam !== knownExam) {
    [knownExam, discarding, acidQuestionUntil] = [next.exam, null, 0];
    say("notice", "");
  } else if (status.acid_seconds != null && status.acid_seconds < ACID_DUE_S && next.acid_seconds >= ACID_DUE_S) {
    notify(words.acid_due, true);
    chime();
  }
  if (next.question && status.exam) chime();
  status = next;
  if (bitmap) {
    frame = next;
    if (next.unsure) unsureUntil = performance.now() + UNSURE_MS;
    picture.unsure = next.outline?.length > 0 && performance.now() < unsureUntil;
    picture.show(bitmap, next.outline);
  } else if (otherExam || !["live", "frozen", "lagging"].includes(next.signal)) {
    frame = {};
    picture.unsure = false;
    picture.show(null);
  }
  if (next.signal !== "live") latency.clear();
  else if (bitmap) latency.add(next.stage_ms);
  render();
}

function lost(why) {
  const { model, engine, exams, capture_key, source } = status;
  const ended = status.signal === "ended" && source === "video";
  const was_recording = !ended && (status.recording || status.was_recording);
  update({ signal: ended ? "ended" : why, model, engine, exams, capture_key, source, was_recording });
}

async function act(action, details = {}, done = "") {
  if (!status.exams) return;
  say("notice", ""); // an earlier answer must not stand for this action's
  if (!("exam" in status)) return notify(words.refused.no_connection, false);
  const exam = status.exam ?? status.question?.code ?? null;
  try {
    const response = await fetch(`exam/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ exam, ...details }),
      signal: AbortSignal.timeout(ANSWER_MS),
    });
    const { refused } = await response.json();
    if (refused === "acid_running") acidQuestionUntil = performance.now() + ACID_QUESTION_MS;
    else if (!response.ok) notify(words.refused[refused], false);
    else if (done && exam === knownExam) notify(done, true);
    return response.ok;
  } catch {
    notify(words.refused.no_answer, false);
  }
}

function capture({ timeStamp }) {
  if (lookBack.hidesLive) {
    lookBack.close();
    return notify(words.refused.live_hidden, false);
  }
  // The device may have a picture while this page does not.
  if (status.signal !== "live") return notify(words.refused.no_picture, false);
  feed.withPictureAt(timeStamp, (serial) => act("capture", { frame: serial }, words.saved));
}

function discard({ timeStamp }) {
  const { target } = lookBack;
  if (!target || target.discarded) return notify(words.refused.nothing_to_discard, false);
  if (discarding) act("discard", { number: discarding.number }, words.discarded);
  discarding = discarding ? null : { number: target.number, at: timeStamp };
}

async function referral() {
  const { code } = status.ended;
  try {
    const response = await fetch(`referral/${code}`);
    if (!response.ok) return notify(words.refused.no_pdf, false);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: `${code}.pdf` }).click();
    setTimeout(() => URL.revokeObjectURL(href), ANSWER_MS);
  } catch {
    notify(words.refused.no_connection, false);
  }
}

// By the id of the button, which is also the key of its wording.
const actions = {
  new: () => act("new"),
  end: () => act("end"),
  acid: () => act("acid"),
  record: () => act("record", { on: !status.recording }),
  capture,
  discard,
  restore: () => act("restore", { number: lookBack.target.number }, words.restored),
  same_patient: () => act("resume"),
  new_patient: () => act("new"),
  reopen: () => act("reopen", { exam: status.ended.code }),
  referral,
  new_folder: () => act("folder"),
  acid_again() {
    acidQuestionUntil = 0;
    act("acid_again");
  },
  keep_timer: () => (acidQuestionUntil = 0),
  compare: () => lookBack.toggleCompare(),
  beside_live: () => lookBack.toggleBesideLive(),
  zoom_in: () => lookBack.zoom.by(ZOOM_STEP),
  zoom_out: () => lookBack.zoom.by(1 / ZOOM_STEP),
  back_to_live: () => lookBack.close(),
  outline() {
    picture.showOutline = !picture.showOutline;
    element("outline").ariaPressed = String(picture.showOutline);
    picture.draw();
  },
  latency() {
    latency.panel.hidden = !latency.panel.hidden;
    element("latency").ariaPressed = String(!latency.panel.hidden);
  },
};

// For each button, those after which a press would be the harmful second half of a double tap.
const SLIPS = { discard: ["discard"], record: ["record"], new: ["new"], reopen: ["reopen", "new_patient"] };

function perform(id, event) {
  const slipped = SLIPS[id]?.includes(lastPress.id) && event.timeStamp - lastPress.at < DOUBLE_TAP_MS;
  lastPress = { id, at: event.timeStamp };
  if (!slipped) actions[id](event);
  render();
  allowSound();
}

function onKey(name, event) {
  const id = name === "Escape" ? "back_to_live" : Object.keys(actions).find((id) => element(id).dataset.key === name);
  const isOurs = Boolean(id) && id !== "capture";
  if (isOurs) perform(id, event);
  return isOurs;
}

Object.assign(document.documentElement, { lang: words.language, dir: words.direction });
document.title = words.title;
say("disclaimer", words.disclaimer);
say("translation-note", words.translation_note);
say("latency-heading", words.latency_heading);
for (const id of Object.keys(actions)) {
  const button = element(id);
  button.textContent = button.dataset.symbol ?? words.button[id];
  if (button.dataset.symbol) button.ariaLabel = words.button[id];
  button.onclick = (event) => {
    if (event.detail) button.blur(); // after a tap, a stray Enter must not press it again
    perform(id, event);
  };
}
element("phase").onchange = async ({ target }) => {
  if (!(await act("phase", { number: lookBack.target.number, phase: target.value || null }))) lookBack.showPhase();
};
listen(() => (status.exams ? status.capture_key : undefined), (event) => perform("capture", event), onKey);
render();
const feed = new Feed(update, lost);
