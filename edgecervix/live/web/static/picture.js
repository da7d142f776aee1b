// Draws a picture and its outline together, so that an outline is never seen on another frame.

const OUTLINE_COLOUR = "#00ff50";
const OUTLINE_CSS_PIXELS = 2;
const UNSURE_DASH_CSS_PIXELS = [7, 9];

export class Picture {
  #canvas;
  #bitmap = null;
  #outline = [];
  showOutline = true;
  unsure = false;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  show(bitmap, outline) {
    this.#bitmap?.close();
    this.#bitmap = bitmap;
    this.#outline = outline ?? [];
    this.draw();
  }

  draw() {
    const canvas = this.#canvas;
    const bitmap = this.#bitmap;
    const context = canvas.getContext("2d");
    if (!bitmap) return context.clearRect(0, 0, canvas.width, canvas.height);
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      canvas.width = bitmap.width;
      canvas.height = bitmap.height;
    }
    context.drawImage(bitmap, 0, 0);
    if (!this.showOutline || !canvas.clientHeight || !this.#outline.length) return;
    const shown = Math.min(canvas.clientWidth / canvas.width, canvas.clientHeight / canvas.height);
    context.beginPath();
    for (const [x, y] of this.#outline) context.lineTo(x + 0.5, y + 0.5);
    context.closePath();
    context.lineJoin = "round";
    context.lineWidth = OUTLINE_CSS_PIXELS / shown;
    context.setLineDash(this.unsure ? UNSURE_DASH_CSS_PIXELS.map((length) => length / shown) : []);
    context.strokeStyle = OUTLINE_COLOUR;
    context.stroke();
  }
}
