"""MJPEG and RTSP servers on loopback, which misbehave on request."""

import base64
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from functools import cache

import av

from edgecervix.data.synthetic.clips import FPS, phantom_clip
from edgecervix.imaging.images import encode_jpeg

_LOOP = 10


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=20):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "timed out"
        time.sleep(0.01)
    return value


@cache
def clip(seed, size_wh):
    return phantom_clip(seed, size_wh, motion=0.3)


@cache
def _jpegs(seed, size_wh):
    return [encode_jpeg(clip(seed, size_wh).frame(number)) for number in range(_LOOP)]


@cache
def _h264(seed, size_wh, frozen):
    """One group of pictures, each a list of NAL units."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height = size_wh
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, FPS)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "threads": "1"}
    frames = (av.VideoFrame.from_ndarray(clip(seed, size_wh).frame(0 if frozen else n), "bgr24") for n in range(_LOOP))
    packets = [packet for frame in frames for packet in encoder.encode(frame)]
    return [[unit for unit in re.split(b"\0?\0\0\1", bytes(packet)) if unit] for packet in packets]


class _Server:
    """Set `stalled`, `frozen`, `damaging`, `seed` or `size_wh` while it runs."""

    def __init__(self, size_wh=(640, 480), fps=FPS):
        self.port, self.size_wh, self.seed, self._fps = free_port(), size_wh, 0, fps
        self.stalled = self.frozen = self.damaging = False
        self._sockets = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._prepare()
        self._sockets = [listener := socket.create_server(("127.0.0.1", self.port))]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return self

    def kill(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                self._sockets.append(client := listener.accept()[0])
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client:
            self._greet(client)
            due, number = time.monotonic(), 0
            while client.fileno() >= 0:
                due = max(due + 1 / self._fps, time.monotonic() - 0.01)
                time.sleep(max(0, due - time.monotonic()))
                if not self.stalled:
                    self._send(client, number)
                    number += 1


class MjpegServer(_Server):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/video"

    def _prepare(self):
        _jpegs(self.seed, self.size_wh)

    def _greet(self, client):
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")

    def _send(self, client, number):
        jpeg = _jpegs(self.seed, self.size_wh)[0 if self.frozen else number % _LOOP]
        if self.damaging and number % _LOOP == 5:
            jpeg = jpeg[: len(jpeg) // 2]
        client.sendall(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg))


class RtspServer(_Server):
    """H.264 in RTP, interleaved on the TCP connection."""

    @property
    def url(self):
        return f"rtsp://127.0.0.1:{self.port}/video"

    def _prepare(self):
        _h264(self.seed, self.size_wh, False)

    def _greet(self, client):
        self._local = self.__dict__.get("_local") or threading.local()
        self._local.sequence, method = 0, None
        parameters = b",".join(map(base64.b64encode, _h264(self.seed, self.size_wh, False)[0][:2])).decode()
        sdp = (
            "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
            f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={parameters}\r\na=control:track\r\n"
        )
        replies = {
            "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}",
            "SETUP": "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nSession: 1\r\n\r\n",
        }
        while method != "PLAY":
            request = b""
            while not request.endswith(b"\r\n\r\n"):
                if not (more := client.recv(4096)):
                    raise OSError
                request += more
            method, sequence = request.split()[0].decode(), re.search(rb"CSeq: (\d+)", request)[1].decode()
            client.sendall((f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\n" + replies.get(method, "\r\n")).encode())

    def _send(self, client, number):
        if number % _LOOP == 0:
            self._local.group = _h264(self.seed, self.size_wh, self.frozen)
        payloads = []
        for unit in self._local.group[number % _LOOP]:
            if self.damaging and number % _LOOP == 5:
                unit = unit[: len(unit) // 2]
            if len(unit) <= 1400:
                payloads.append(unit)
                continue
            for at in range(1, len(unit), 1400):  # fragmentation units
                flags = 0x80 * (at == 1) | 0x40 * (at + 1400 >= len(unit))
                payloads.append(bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 0x1F]) + unit[at : at + 1400])
        for place, payload in enumerate(payloads, 1):
            self._local.sequence += 1
            last = 0x80 * (place == len(payloads))
            header = struct.pack("!BBHII", 0x80, 96 | last, self._local.sequence & 0xFFFF, number * 3000, 1)
            client.sendall(b"$\0" + struct.pack("!H", len(header + payload)) + header + payload)
