"""The page's words: a shipped language or the user's own file, checked against the English."""

import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecervix.core.errors import InputError, bullets
from edgecervix.core.files import read_text
from edgecervix.core.progress import Progress
from edgecervix.core.schema import suggestion

LANGUAGES = Path(__file__).parent / "languages"
Wording = dict[str, Any]  # texts, and tables of texts

_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_MAY_BE_EMPTY = "translation_note"


def is_language_code(text: str) -> bool:
    return bool(re.fullmatch(r"[a-zA-Z]{2,3}([-_][a-zA-Z0-9]{2,8})*", text))


def load_wording(language: str, say: Progress) -> Wording:
    """Whatever a file leaves out stays English, so that a translation outlives an upgrade that adds words."""
    path = _shipped(language) if is_language_code(language) else Path(language)
    wording, given = _read(LANGUAGES / "en.json"), _read(path)
    english, texts = dict(_flat(wording)), dict(_flat(given))
    texts.pop("direction", None)  # a file saved from the running page has it
    if faults := [fault for key, text in texts.items() if (fault := _fault(key, text, english))]:
        raise InputError(f"{path} cannot be used:\n{bullets(faults, 5)}\nCorrect the file.")
    for key, text in texts.items():
        table, _, name = key.rpartition(".")
        (wording[table] if table else wording)[name] = text
    if missing := [key for key in english if key not in texts and key != _MAY_BE_EMPTY]:
        say(f"{path} lacks {len(missing)} of the page's texts, which stay English:\n{bullets(missing, 5)}")
    if wording[_MAY_BE_EMPTY] and path.parent == LANGUAGES:
        say(f"The wording in '{path.stem}' is model-translated, and was not reviewed by a clinician.")
    return wording | {"direction": _direction("".join(texts.values()))}


def _shipped(code: str) -> Path:
    path = LANGUAGES / f"{re.split('[-_]', code)[0].lower()}.json"
    if not path.exists():
        raise InputError(
            f"No wording ships for the language '{code}'."
            f" Use one of {', '.join(sorted(file.stem for file in LANGUAGES.glob('*.json')))},"
            f" or translate a copy of {LANGUAGES / 'en.json'} and give its path."
        )
    return path


def _read(path: Path) -> Wording:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Check the commas and straight quotes there.") from error
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path} holds no table of texts. Translate a copy of {LANGUAGES / 'en.json'}.")
    return content


def _flat(wording: Wording) -> Iterator[tuple[str, Any]]:
    for key, value in wording.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{name}", text) for name, text in value.items())
        else:
            yield key, value


def _fault(key: str, text: Any, english: dict[str, str]) -> str | None:
    if key not in english:
        return f"unknown key '{key}'; {suggestion(key, english)}"
    if not isinstance(text, str) or not (text.strip() or key == _MAY_BE_EMPTY):
        return f"{key} must be a text in quotes, and not an empty one"
    if set(_PLACEHOLDER.findall(text)) != set(wanted := _PLACEHOLDER.findall(english[key])):
        return f"{key} must hold {' and '.join(wanted) + ', untranslated,' if wanted else 'nothing'} in braces"
    return None


def _direction(text: str) -> str:
    kinds = [unicodedata.bidirectional(letter) for letter in _PLACEHOLDER.sub("", text)]
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"
