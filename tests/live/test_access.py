import json
import re
import socket
from types import SimpleNamespace

import cv2
import ifaddr
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from edgecervix.live.web import addresses, server
from tests.support.cameras import wait_for
from tests.support.streaming import request, viewer

TABLET = {"Host": "device.test"}


@pytest.fixture
def url(device):
    with device.serving() as address:
        yield address


def test_it_forbids_framing_and_caching(url):
    status, _, headers = request(url)
    assert status == 200
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"] and headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_other_pages_can_neither_read_nor_act(device, url, headers):
    assert request(url, **headers)[0] == 403
    assert request(f"{url}exam/new", {"exam": None}, **headers)[0] == 403 and device.status()["exam"] is None


def test_other_pages_cannot_open_the_picture_feed(url):
    with pytest.raises(InvalidStatus), viewer(url, origin="http://other.example"):
        pass


def test_a_plain_form_cannot_act(url):
    assert request(f"{url}exam/new", {"exam": None}, **{"Content-Type": "text/plain"})[0] == 400


def test_only_the_open_exams_pictures_are_served(device, url):
    code = device.act("new")["exam"]
    device.capture()
    assert request(f"{url}capture/{code}/1")[1] == device.stored()[code][0].read()
    assert request(f"{url}referral/{code}")[0] == 404
    device.act("new"), device.capture()
    assert request(f"{url}capture/{code}/1")[0] == request(f"{url}referral/{code}")[0] == 404


def test_health_is_200_only_for_a_live_outlined_picture_and_names_no_exam(device, url):
    device.act("new")
    for looks, status in (({}, 200), ({"frozen": True}, 503), ({}, 200), ({"outlined": False}, 503)):
        device.looks = looks
        wait_for(lambda status=status: request(f"{url}health")[0] == status)
    assert json.loads(request(f"{url}health")[1]) == {"signal": "live", "outlined": False, "source": "camera"}


def test_a_tablet_needs_a_token_that_outlasts_a_restart_and_the_devices_own_screen_none(device, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    with device.serving() as address:
        url, token = address.split("?token=")
        assert [request(url + query, **TABLET)[0] for query in ("", "?token=wrong", "?token=%C3%A9")] == [403] * 3
        assert request(url)[0] == 200 and request(url, **{"X-Forwarded-For": "192.0.2.1"})[0] == 403
        with pytest.raises(InvalidStatus), viewer(url, additional_headers={"Via": "1.1 proxy"}):
            pass
        assert "Set-Cookie" not in request(f"{url}?token=wrong")[2]
        cookie = request(f"{url}?token={token}", **TABLET)[2]["Set-Cookie"].partition(";")[0]
    with device.serving() as again:
        assert again == address and request(url, Cookie=cookie, **TABLET)[0] == 200


def test_every_address_is_printed_and_the_first_is_a_qr_code(monkeypatch):
    found = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.0.2.7", "eth0": ("fe80::1", 0, 2)}
    adapters = [SimpleNamespace(name=name, ips=[SimpleNamespace(ip=ip)]) for name, ip in found.items()]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    text = addresses.announcement("0.0.0.0", 8750, "t" * 32)
    assert re.findall(r"http://(.*):8750", text) == ["192.0.2.7", "172.17.0.1", socket.gethostname()]
    rows = text.partition("tablet:\n")[2].split("\n")
    light = np.array([[letter in halves for letter in row] for row in rows for halves in ("█▀", "█▄")])[:-1]
    picture = np.pad(light.repeat(6, 0).repeat(6, 1), 20, constant_values=True).astype(np.uint8) * 255
    assert cv2.QRCodeDetector().detectAndDecode(picture)[0] == f"http://192.0.2.7:8750/?token={'t' * 32}"
