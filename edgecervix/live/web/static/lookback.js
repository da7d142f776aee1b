// The strip of the exam's captures, and the one or two of them that are shown large.

import { element, fill, sinceAcid, words } from "./words.js";
import { Zoom } from "./zoom.js";

const panes = [element("first-pane"), element("second-pane")];

function captions(capture) {
  const phase = capture.discarded ? words.discarded : words.phase[capture.phase];
  return [sinceAcid(capture) || words.timer_off, phase].filter(Boolean);
}

// Always a fresh element, since a browser shows an image's old picture until the new one has loaded.
const image = (src) => Object.assign(new Image(), { src, alt: "", draggable: false });

export class LookBack {
  zoom = new Zoom(panes.map((pane) => pane.querySelector(".window")));
  #exam;
  #captures = [];
  #thumbnails = new Map();
  #shown = []; // the captures' numbers, one for each pane in use
  #selected = 0; // the pane that a thumbnail, Discard and the phase apply to
  #besideLive = false;
  #rendered;
  #disk;
  #offline = false;

  constructor(onChange) {
    this.onChange = onChange;
    panes.forEach((pane, index) => {
      pane.onpointerdown = () => {
        this.#selected = index;
        onChange();
      };
    });
    const phases = Object.entries(words.phase).map(([value, name]) => new Option(name, value));
    element("phase").append(new Option(words.no_phase, ""), ...phases);
    element("phase").ariaLabel = words.no_phase;
  }

  get isOpen() {
    return this.#shown.length > 0 && !this.#offline;
  }

  get hidesLive() {
    return this.isOpen && !this.#besideLive;
  }

  // The selected capture, or else the newest.
  get target() {
    return this.isOpen ? this.#capture(this.#shown[this.#selected]) : this.#captures.at(-1);
  }

  open(number) {
    if (this.#shown.includes(number)) this.#selected = this.#shown.indexOf(number);
    else this.#shown[this.#selected] = number;
  }

  close() {
    this.#show([], false);
    this.zoom.reset();
  }

  // Against the first capture, which is usually the one before acid.
  toggleCompare() {
    const { number } = this.target;
    const other = this.#captures.find((capture) => capture.number !== number && !capture.discarded);
    if (other || this.#shown.length > 1) {
      this.#show(this.#shown.length > 1 ? [number] : [other.number, number].sort((a, b) => a - b), false);
    }
  }

  toggleBesideLive() {
    this.#show([this.target.number], !this.#besideLive);
  }

  // Without a connection the patient may have changed, so all is hidden until the same exam is seen again.
  render({ exam, strip = [], disk }) {
    this.#offline = exam === undefined;
    if (this.#offline) [exam, strip, disk] = [this.#exam, this.#captures, this.#disk];
    if (exam !== this.#exam || !this.#shown.every((number) => strip.some((each) => each.number === number))) this.close();
    // Pictures that could not be fetched while the folder was away are fetched again.
    if (exam !== this.#exam || (this.#disk && !disk)) this.#forgetPictures();
    [this.#exam, this.#captures, this.#disk] = [exam, strip, disk];
    const state = JSON.stringify([exam, strip, disk, this.#shown, this.#selected, this.#besideLive, this.#offline]);
    if (state === this.#rendered) return;
    this.#rendered = state;

    element("captures").hidden = !exam || this.#offline;
    element("live-pane").hidden = this.hidesLive;
    element("look-bar").hidden = !this.isOpen;
    element("compare").ariaPressed = String(this.#shown.length > 1);
    element("compare").ariaDisabled = String(strip.length < 2);
    element("beside_live").ariaPressed = String(this.#besideLive);
    this.showPhase();
    panes.forEach((pane, index) => this.#renderPane(pane, index));
    this.#renderStrip();
  }

  showPhase() {
    element("phase").value = this.target?.phase ?? "";
  }

  #show(numbers, besideLive) {
    [this.#shown, this.#selected, this.#besideLive] = [numbers, Math.max(numbers.length - 1, 0), besideLive];
  }

  #capture(number) {
    return this.#captures.find((capture) => capture.number === number);
  }

  #forgetPictures() {
    this.#thumbnails.clear();
    for (const holder of [element("strip"), ...document.querySelectorAll(".window")]) holder.replaceChildren();
  }

  #renderPane(pane, index) {
    const capture = this.#capture(this.#shown[index]);
    const [window, caption] = pane.children;
    pane.hidden = !capture || this.#offline;
    pane.classList.toggle("selected", index === this.#selected);
    caption.textContent = capture ? [fill(words.stored, capture), ...captions(capture)].join(" · ") : "";
    if (!capture) return window.replaceChildren();
    const address = `capture/${this.#exam}/${capture.number}`;
    if (window.firstChild?.getAttribute("src") !== address) window.replaceChildren(image(address));
  }

  #renderStrip() {
    const before = this.#thumbnails.size;
    for (const [number, button] of this.#thumbnails) {
      if (this.#capture(number)) continue;
      button.remove();
      this.#thumbnails.delete(number);
    }
    for (const capture of this.#captures) {
      const button = this.#thumbnails.get(capture.number) ?? this.#addThumbnail(capture);
      const isLast = capture === this.#captures.at(-1);
      Object.assign(button.firstChild, {
        id: isLast ? "last-image" : "",
        alt: isLast ? words.last_capture : fill(words.stored, capture),
      });
      button.lastChild.textContent = captions(capture).join("\n");
      button.className = capture.discarded ? "discarded" : "";
      button.ariaPressed = String(this.#shown.includes(capture.number));
    }
    element("last").hidden = !this.#captures.length;
    if (this.#thumbnails.size > before) element("strip").lastChild.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #addThumbnail({ number }) {
    const button = document.createElement("button");
    button.append(image(`capture/${this.#exam}/${number}?thumbnail`), document.createElement("span"));
    button.onclick = () => {
      this.open(number);
      this.onChange();
    };
    this.#thumbnails.set(number, button);
    return element("strip").appendChild(button);
  }
}
