// The latency panel: each stage over the last frames.

import { words } from "./words.js";

const FRAMES = 300;
const REDRAW_MS = 250;
const COLOURS = ["#6cc4ff", "#ffc933", "#ff8fa3", "#9be564", "#c9a7ff", "#ff9f45", "#4fe0d0", "#d9d9a3"];

export class LatencyPanel {
  #history = [];
  #drawn = 0;

  constructor(panel, plot, table) {
    Object.assign(this, { panel, plot, table });
  }

  add(stages) {
    this.#history.push(stages);
    if (this.#history.length > FRAMES) this.#history.shift();
    if (!this.panel.hidden && performance.now() - this.#drawn > REDRAW_MS) this.#draw(Object.keys(stages));
  }

  // Figures from before a fault would pass for current ones.
  clear() {
    if (!this.#history.length) return;
    this.#history = [];
    this.#draw([]);
  }

  #draw(names) {
    this.#drawn = performance.now();
    const { width, height } = this.plot;
    const context = this.plot.getContext("2d");
    const top = Math.max(...this.#history.map((stages) => stages.total));
    context.clearRect(0, 0, width, height);
    this.table.replaceChildren();
    names.forEach((name, number) => {
      const values = this.#history.map((stages) => stages[name] ?? 0);
      const colour = name === "total" ? "#fff" : COLOURS[number % COLOURS.length];
      context.beginPath();
      values.forEach((value, x) => context.lineTo((x * width) / FRAMES, height * (1 - value / top)));
      context.strokeStyle = colour;
      context.stroke();
      values.sort((a, b) => a - b);
      const row = this.table.insertRow();
      row.style.color = colour;
      for (const text of [words.stage[name] ?? name, values[values.length >> 1].toFixed(2), values.at(-1).toFixed(2)]) {
        row.insertCell().textContent = text;
      }
    });
  }
}
