// The page's words, and putting them on screen. They are only ever text, never markup.

export const words = await fetch("wording.json").then((response) => response.json()).catch(reloadSoon);

function reloadSoon() {
  return new Promise(() => setTimeout(() => location.reload(), 1000));
}

export const element = (id) => document.getElementById(id);

export function fill(text, values) {
  // Isolates keep a code or a time in one piece within right-to-left text.
  const isolated = (value) => (words.direction === "rtl" ? `\u2068${value}\u2069` : value);
  return text.replace(/\{(\w+)\}/g, (_, key) => isolated(values[key]));
}

export function say(id, text) {
  const target = element(id);
  target.hidden = !text;
  if (target.textContent !== (text || "")) target.textContent = text || "";
}

// Of an exam or of one of its captures. Empty before acid.
export function sinceAcid({ acid_applied, acid_seconds: seconds }) {
  if (!acid_applied) return "";
  if (seconds === null) return words.acid_unknown;
  const time = `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  return fill(words.acid, { time });
}
