"""MJPEG, RTSP and bare TCP cameras on loopback, which misbehave on request."""

import base64
import hashlib
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction
from functools import cache
from urllib.request import parse_http_list, parse_keqv_list

import av
import cv2

from edgecervix.data.synthetic.clips import FPS, phantom_clip
from edgecervix.imaging.images import encode_jpeg

_LOOP = 10
_SEGMENT_BYTES = 1400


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


def stamped(image, number):
    """With a clock in a corner, as network cameras draw it."""
    scale = image.shape[1] / 800
    text, corner = f"2024-05-17 09:{number // 60:02}:{number % 60:02}", (int(20 * scale), int(50 * scale))
    return cv2.putText(image.copy(), text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 2)


def h264_packets(images, **options):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = images[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, FPS)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "threads": "1"} | options
    return [bytes(each) for image in images for each in encoder.encode(av.VideoFrame.from_ndarray(image, "bgr24"))]


def digest_is_right(header, method, password, algorithm):
    """By RFC 7616, with qop=auth."""

    def hashed(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    if not header.startswith("Digest "):
        return False
    said = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
    secret, request = hashed("nurse", "camera", password), hashed(method, said["uri"])
    return said["response"] == hashed(secret, "1", said["nc"], said["cnonce"], "auth", request)


def _images(seed, size_wh, frozen, clock):
    images = [clip(seed, size_wh).frame(0 if frozen else number) for number in range(_LOOP)]
    return images if clock is None else [stamped(image, clock + number) for number, image in enumerate(images)]


@cache
def _jpegs(*look):
    return [encode_jpeg(image) for image in _images(*look)]


@cache
def _h264(*look):
    """One group of pictures."""
    return h264_packets(_images(*look))


def _units(packet):
    return [unit for unit in re.split(b"\0?\0\0\1", packet) if unit]


class _Server:
    """Set these while it runs: `stalled`, `frozen`, `stamping` (frozen, but for a clock), `damaging`, `seed`,
    `size_wh`, `first_frame_s`, and `bytes_per_s` (a slow link, behind which each connection's frames queue)."""

    def __init__(self, size_wh=(640, 480), fps=FPS):
        self.port, self.size_wh, self.seed, self._fps = free_port(), size_wh, 0, fps
        self.stalled = self.frozen = self.stamping = self.damaging = False
        self.first_frame_s, self.bytes_per_s, self.connections = 0, None, 0
        self._sockets, self._local = [], threading.local()

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}/video"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._group(*self._look())
        self._sockets = [listener := socket.create_server(("127.0.0.1", self.port))]
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return self

    def kill(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _look(self):
        return self.seed, self.size_wh, self.frozen or self.stamping, 0 if self.stamping else None

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                self._sockets.append(client := listener.accept()[0])
                self.connections += 1
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client:
            self._greet(client)
            time.sleep(self.first_frame_s)
            taken, number = time.monotonic(), 0
            while client.fileno() >= 0:
                if not self.stalled:
                    self._send(client, number, taken)
                    number += 1
                taken = max(taken + 1 / self._fps, 0 if self.bytes_per_s else time.monotonic())
                time.sleep(max(0, taken - time.monotonic()))

    def _greet(self, client):
        pass

    def _write(self, client, data):
        if not (rate := self.bytes_per_s):
            return client.sendall(data)
        for at in range(0, len(data), _SEGMENT_BYTES):
            client.sendall(piece := data[at : at + _SEGMENT_BYTES])
            time.sleep(len(piece) / rate)

    def _picture(self, number):
        if number % _LOOP == 0 or self._group is _jpegs:  # H.264 changes only at a key frame
            self._local.group = self._group(*self._look())
        return self._local.group[number % _LOOP]

    def _damaged(self, data, number):
        return data[: len(data) // 2] if self.damaging and number % _LOOP == 5 else data


class MjpegServer(_Server):
    scheme, _group = "http", staticmethod(_jpegs)

    def _greet(self, client):
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")

    def _send(self, client, number, taken):
        jpeg = self._damaged(self._picture(number), number)
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        self._write(client, head + jpeg + b"\r\n")


class TcpServer(_Server):
    """Bare H.264, as rpicam-vid --listen sends it, but joined in the middle of a group of pictures."""

    scheme, _group = "tcp", staticmethod(_h264)

    def _greet(self, client):
        client.sendall(b"".join(_h264(*self._look())[-2:])[100:])

    def _send(self, client, number, taken):
        self._write(client, self._damaged(self._picture(number), number))


class RtspServer(_Server):
    """H.264 in RTP, on the TCP connection or, if `udp`, over UDP alone. A `password` is asked for by SHA-256 digest."""

    scheme, _group = "rtsp", staticmethod(_h264)
    udp, password = False, None

    def _greet(self, client):
        self._local.sequence, self._local.port = 0, None
        while True:
            request = b""
            while not request.endswith(b"\r\n\r\n"):
                if not (more := client.recv(4096)):
                    raise OSError
                request += more
            method, headers = request.split()[0].decode(), dict(re.findall(r"\n([\w-]+): (.*)\r", request.decode()))
            status, rest = self._answer(method, headers)
            client.sendall(f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{rest}".encode())
            if (method, status) == ("PLAY", "200 OK"):
                return

    def _answer(self, method, headers):
        if self.password and not digest_is_right(headers.get("Authorization", ""), method, self.password, "SHA-256"):
            challenge = 'Digest realm="camera", nonce="1", qop="auth", algorithm=SHA-256'
            return "401 Unauthorized", f"WWW-Authenticate: {challenge}\r\n\r\n"
        if method == "DESCRIBE":
            parameters = b",".join(map(base64.b64encode, _units(_h264(*self._look())[0])[:2])).decode()
            sdp = (
                "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n"
                "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
                f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={parameters}\r\na=control:track\r\n"
            )
            return "200 OK", f"Content-Type: application/sdp\r\nContent-Length: {len(sdp)}\r\n\r\n{sdp}"
        if method == "SETUP":
            ports = re.search(r"client_port=(\d+)", headers["Transport"])
            if bool(ports) != self.udp:
                return "461 Unsupported Transport", "\r\n"
            self._local.port = ports and int(ports[1])
            return "200 OK", f"Transport: {headers['Transport']}\r\nSession: 1\r\n\r\n"
        return "200 OK", "\r\n"

    def _send(self, client, number, taken):
        payloads = []
        for unit in (self._damaged(unit, number) for unit in _units(self._picture(number))):
            if len(unit) <= _SEGMENT_BYTES:
                payloads.append(unit)
                continue
            for at in range(1, len(unit), _SEGMENT_BYTES):  # fragmentation units
                flags = 0x80 * (at == 1) | 0x40 * (at + _SEGMENT_BYTES >= len(unit))
                payloads.append(bytes([unit[0] & 0xE0 | 28, flags | unit[0] & 0x1F]) + unit[at : at + _SEGMENT_BYTES])
        for place, payload in enumerate(payloads, 1):
            self._local.sequence += 1
            last, ticks = 0x80 * (place == len(payloads)), int(taken * 90_000) & 0xFFFFFFFF
            packet = struct.pack("!BBHII", 0x80, 96 | last, self._local.sequence & 0xFFFF, ticks, 1) + payload
            if self._local.port:
                with socket.socket(type=socket.SOCK_DGRAM) as sender:
                    sender.sendto(packet, ("127.0.0.1", self._local.port))
            else:
                self._write(client, b"$\0" + struct.pack("!H", len(packet)) + packet)
