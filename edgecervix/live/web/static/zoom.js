// Zoom by pinch, wheel or button, and pan by dragging. All windows move together, so that they can be compared.

const MOST = 8;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Zoom {
  #windows;
  #scale = 1;
  #shift = [0, 0]; // in widths and heights of a window
  #fingers = new Map();

  constructor(windows) {
    this.#windows = windows;
    for (const window of windows) {
      // From the window's centre, in the same units as the shift.
      const place = ({ clientX, clientY }) => {
        const { left, top, width, height } = window.getBoundingClientRect();
        return [(clientX - left) / width - 0.5, (clientY - top) / height - 0.5];
      };
      window.onpointerdown = (event) => {
        window.setPointerCapture(event.pointerId);
        this.#fingers.set(event.pointerId, event);
      };
      window.onpointermove = (event) => this.#fingers.has(event.pointerId) && this.#drag(event, place);
      window.onlostpointercapture = (event) => this.#fingers.delete(event.pointerId);
      window.ondblclick = (event) => (this.#scale > 1 ? this.reset() : this.by(3, place(event)));
      window.onwheel = (event) => {
        event.preventDefault();
        this.by(event.deltaY < 0 ? 1.25 : 0.8, place(event));
      };
    }
  }

  by(factor, about = [0, 0]) {
    const before = this.#scale;
    this.#scale = clamp(before * factor, 1, MOST);
    const limit = (this.#scale - 1) / 2;
    this.#shift = this.#shift.map((shift, axis) =>
      clamp(about[axis] + ((shift - about[axis]) * this.#scale) / before, -limit, limit),
    );
    const [x, y] = this.#shift.map((shift) => `${100 * shift}%`);
    for (const window of this.#windows) window.style.setProperty("--zoom", `translate(${x}, ${y}) scale(${this.#scale})`);
  }

  reset() {
    this.by(0);
  }

  #drag(event, place) {
    const last = this.#fingers.get(event.pointerId);
    const other = [...this.#fingers.values()].find((finger) => finger !== last);
    this.#fingers.set(event.pointerId, event);
    const apart = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
    if (other) return this.by(apart(event) / apart(last), place(other));
    this.#shift = this.#shift.map((shift, axis) => shift + place(event)[axis] - place(last)[axis]);
    this.by(1);
  }
}
