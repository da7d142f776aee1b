// What the page says about the picture, the exam and the disk.

import { element, fill, say, sinceAcid, words } from "./words.js";

export const ACID_DUE_S = 60;
const PROMPT_BUTTONS = [...document.querySelectorAll("#prompt button")];

export function showSource(status, hint, hidesLive) {
  const live = status.signal === "live";
  say("source", words.source[hidesLive ? "stored" : live ? status.source : "down"]);
  element("source").className = `chip ${hidesLive ? "warning" : live && status.source === "camera" ? "live" : "alarm"}`;
  const signal = status.signal === "ended" && status.source === "camera" ? "no_signal" : status.signal;
  say("banner", [words.signal[signal], words.disk[status.disk]].filter(Boolean).join("\n"));
  say("hint", live && !hidesLive && words.hint[hint]);
  say("model", status.model && fill(words.model, status));
}

export function showExam(status) {
  const { exam, question } = status;
  for (const button of document.querySelectorAll(".exams")) button.hidden = !status.exams;
  for (const id of ["acid", "record"]) element(id).ariaDisabled = String(!exam);
  element("end").ariaDisabled = String(!exam && !question);
  element("capture").ariaDisabled = String(!exam || status.signal !== "live");
  element("capture").dataset.key = words.key[status.capture_key] ?? status.capture_key ?? "";
  if (status.exams) say("record", words.button[status.recording ? "stop" : "record"]);
  const summary = exam ? { code: exam, count: status.captures } : question;
  say("exam", "exam" in status && (summary ? fill(words.exam, summary) : words.no_exam));
  say("acid-time", sinceAcid(status));
  element("acid-time").classList.toggle("due", status.acid_seconds >= ACID_DUE_S);
  say("recording", recordingText(status));
  say("disk", status.low_disk && !status.disk && words.low_disk);
}

function recordingText({ recording, recording_failed, was_recording, signal }) {
  if (recording) return signal === "live" ? words.recording : words.recording_blind;
  return recording_failed ? words.recording_failed : was_recording && words.recording_unknown;
}

// One thing is asked or offered at a time, the most pressing first.
export function showPrompt({ question, ended, exam, may_make_folder }, asksAboutAcid) {
  let [text, buttons] = ["", []];
  if (question) [text, buttons] = [fill(words.prompt[question.why], question), ["same_patient", "new_patient"]];
  else if (asksAboutAcid) [text, buttons] = [words.prompt.acid, ["acid_again", "keep_timer"]];
  else if (may_make_folder && !exam) [text, buttons] = [words.prompt.folder, ["new_folder"]];
  else if (ended) [text, buttons] = [fill(words.prompt.ended, ended), ["reopen", ended.count && "referral"]];
  say("prompt-text", text);
  element("prompt").hidden = !text;
  element("prompt").classList.toggle("question", Boolean(question));
  for (const button of PROMPT_BUTTONS) button.hidden = !buttons.includes(button.id);
}
