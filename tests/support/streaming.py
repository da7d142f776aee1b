"""`edgecervix stream` as a process, and a viewer without a browser."""

import json
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

from websockets.sync.client import connect

COMMAND = [sys.executable, "-m", "edgecervix"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Stream:
    def __init__(self, *arguments, port=0, command=COMMAND):
        line = [*command, "stream", "--no-browser", "--port", str(port), *map(str, arguments)]
        self.process = subprocess.Popen(
            line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
        self.output = ""
        for line in self.process.stdout:
            self.output += line
            if found := re.search(r"http://\S+", line) if line.startswith("Live view") else None:
                self.url = found[0]
                return
        raise AssertionError(self.output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        self.output += self.process.communicate(timeout=30)[0]
        return self.process.returncode


def request(url, body=None, **headers):
    if body is not None:
        headers, body = {"Content-Type": "application/json", **headers}, json.dumps(body).encode()
    try:
        with _DIRECT.open(urllib.request.Request(url, body, headers), timeout=20) as response:
            return response.status, response.read(), response.headers
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read(), error.headers


def act(url, action, exam, number=None):
    return json.loads(request(f"{url}exam/{action}", {"exam": exam, "number": number})[1])


@contextmanager
def viewer(url, **options):
    """Yields what asks for the next status and picture."""
    with connect(url.replace("http", "ws", 1) + "frames", max_size=None, proxy=None, **options) as socket:

        def ask():
            socket.send("next")
            message = socket.recv(20)
            end = 4 + int.from_bytes(message[:4], "big")
            return json.loads(message[4:end]), message[end:]

        yield ask
