// The connection to the device. It asks for one picture at a time, so none can be waiting in a queue.

const SILENCE_MS = 1500;
const RETRY_MS = 400;
const REMEMBERED = 3; // the device keeps one more than this
const POLICY_VIOLATION = 1008;

export class Feed {
  #drawn = []; // the last pictures, and when each went on screen
  #held = [];

  constructor(onMessage, onLost) {
    Object.assign(this, { onMessage, onLost });
    this.#connect();
  }

  // Calls `use` with the serial of the picture that was on screen at `time`, which the device keeps meanwhile.
  async withPictureAt(time, use) {
    const { serial } = this.#drawn.findLast(({ at }) => at <= time) ?? this.#drawn[0] ?? { serial: 0 };
    this.#held.push(serial);
    await use(serial);
    this.#held.splice(this.#held.indexOf(serial), 1);
  }

  // Browsers wait ever longer after each WebSocket that fails, and hide why it did. Plain requests do neither.
  async #reconnect() {
    const answer = await fetch("wording.json", { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) }).catch(() => null);
    if (answer?.ok) return this.#connect();
    this.onLost(answer?.status === 403 ? "locked" : "lost");
    setTimeout(() => this.#reconnect(), RETRY_MS);
  }

  #connect() {
    const socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}/frames`);
    socket.binaryType = "arraybuffer";
    let alive = true;
    const lose = (event) => {
      if (!alive) return;
      alive = false;
      clearTimeout(watchdog);
      socket.close();
      this.#drawn = [];
      this.onLost(event?.code === POLICY_VIOLATION ? "locked" : "lost");
      setTimeout(() => this.#reconnect(), RETRY_MS);
    };
    let watchdog = setTimeout(lose, 2 * SILENCE_MS);
    const ask = () => socket.send(["next", ...this.#held.slice(-16)].join(" "));

    socket.onopen = ask;
    socket.onclose = lose;
    socket.onmessage = async ({ data }) => {
      const length = new DataView(data).getUint32(0);
      const status = JSON.parse(new TextDecoder().decode(new Uint8Array(data, 4, length)));
      const jpeg = new Uint8Array(data, 4 + length);
      // A picture that cannot be decoded ends the connection, or the last one would stay up as if it were live.
      const bitmap = jpeg.length ? await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" })).catch(lose) : null;
      if (!alive) return bitmap?.close();
      clearTimeout(watchdog);
      watchdog = setTimeout(lose, SILENCE_MS);
      this.onMessage(status, bitmap);
      if (bitmap) this.#drawn = [...this.#drawn, { serial: status.frame, at: performance.now() }].slice(-REMEMBERED);
      ask();
    };
  }
}
