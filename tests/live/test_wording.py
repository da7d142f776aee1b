import json
import re
from pathlib import Path

import pytest

from edgecervix.core.errors import InputError
from edgecervix.formats.captures import Phase
from edgecervix.imaging.quality import Hint
from edgecervix.live.board import Signal
from edgecervix.live.config import read_config
from edgecervix.live.web.keys import checked_capture_key
from edgecervix.live.web.wording import LANGUAGES, load_wording

ENGLISH = load_wording("en", pytest.fail)


def test_everything_that_the_device_can_say_has_its_wording():
    source = (LANGUAGES.parent.parent / "exams/exams.py").read_text()
    assert set(ENGLISH["hint"]) == set(Hint) and set(ENGLISH["phase"]) == set(Phase)
    assert set(Signal) - {Signal.LIVE} <= set(ENGLISH["signal"])
    assert set(re.findall(r'RefusedError\("(\w+)"', source)) - {"acid_running"} <= set(ENGLISH["refused"])


@pytest.mark.parametrize("code", ["fr", "es", "pt-BR", "SW"])
def test_a_shipped_language_is_whole_and_says_that_a_model_translated_it(code):
    wording = load_wording(code, (said := []).append)
    assert (wording["language"], wording["direction"]) == (code[:2].lower(), "ltr") and wording["translation_note"]
    assert len(said) == 1 and "model-translated" in said[0]


def test_a_file_beside_the_config_as_an_editor_saves_it_with_texts_left_out():
    Path("etc").mkdir()
    Path("etc/c.toml").write_text('language = "ar.json"')
    Path("etc/ar.json").write_bytes('\ufeff{"language": "ar",\r\n"button": {"new": "فحص جديد"}}\r\n'.encode())
    wording = load_wording(read_config(Path("etc/c.toml")).language, (said := []).append)
    assert (wording["button"]["new"], wording["button"]["end"], wording["direction"]) == ("فحص جديد", "End exam", "rtl")
    assert "stay English" in said[0]


def test_the_running_pages_wording_serves_as_a_template():
    Path("mine.json").write_text(json.dumps(ENGLISH))
    assert load_wording("mine.json", pytest.fail) == ENGLISH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"saved": "x",\n}', "not valid JSON.*line [23]"),
        ("[]", "no table"),
        ('{"savd": "x"}', "did you mean 'saved'"),
        ('{"saved": ""}', "saved must be a text"),
        ('{"button": {"new": 3}}', "button.new must be a text"),
        ('{"button": "x"}', "unknown key 'button'"),
        ('{"acid": "Acide {temps}"}', "acid must hold {time}"),
    ],
)
def test_a_faulty_file_is_refused_at_the_start(cli, text, message):
    Path("mine.json").write_text(text)
    ran = cli("stream", "--demo", "--language", "mine.json")
    assert ran.status == 2 and re.search(f"(?s)mine.json.*{message}", ran.err)


def test_an_unknown_code_lists_the_known():
    with pytest.raises(InputError, match="en, es, fr, pt, sw"):
        load_wording("de", print)


def test_no_key_of_the_page_can_be_the_pedals():
    taken = re.findall(r'data-key="(\w)"', (LANGUAGES.parent / "static/index.html").read_text())
    for key in (spelling for letter in taken for spelling in (letter, letter.lower(), f"Key{letter}")):
        with pytest.raises(ValueError, match="something else"):
            checked_capture_key(key)
    assert len(taken) == 7
    assert [*map(checked_capture_key, ["pagedown", "b", "F13", "1", "ب"])] == ["PageDown", "b", "F13", "1", "ب"]
