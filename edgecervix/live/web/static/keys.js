// The keyboard and the pedal.

// Some pedals repeat whole presses while they are held, and the contacts of others bounce as they open.
const AFTER_PRESS_MS = 350;
const AFTER_RELEASE_MS = 200;

// The letter on the key or, in a layout without Latin letters, the one that a US keyboard has in its place.
function letter({ key = "", code }) {
  if (key === "Dead" || /^[\p{ASCII}\p{Script=Latin}]$/u.test(key)) return key.toUpperCase();
  return /^Key([A-Z])$/.exec(code)?.[1] ?? key;
}

// `onKey` returns whether the key was one of the page's.
export function listen(pedalKey, onPedal, onKey) {
  let quietUntil = -Infinity;
  const isPedal = (event) =>
    [event.key, event.code, letter(event), event.code?.replace(/^Digit/, "")].some(
      (name) => name && name.toLowerCase() === pedalKey()?.toLowerCase(),
    );

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    if (isPedal(event)) {
      event.preventDefault();
      if (!event.repeat && event.timeStamp > quietUntil) onPedal(event);
      quietUntil = event.timeStamp + AFTER_PRESS_MS;
    } else if (event.repeat ? event.key === "Enter" : onKey(letter(event), event)) {
      event.preventDefault(); // a held Enter would press the focused button again and again
    }
  });
  addEventListener("keyup", (event) => {
    if (!isPedal(event)) return;
    event.preventDefault(); // releasing the space bar would also press the focused button
    quietUntil = Math.max(quietUntil, event.timeStamp + AFTER_RELEASE_MS);
  });
}
