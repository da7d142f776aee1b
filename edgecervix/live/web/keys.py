"""Which keys a pedal may send, by the names that browsers give them."""

from difflib import get_close_matches
from string import ascii_uppercase, digits

_TAKEN = "NEARDOL"  # the page's own keys; see index.html
_NAMES = [
    *("Space", "Enter", "Tab", "Escape", "Backspace", "Delete", "Insert", "Home", "End", "PageUp", "PageDown"),
    *("Pause", "CapsLock", "NumLock", "ScrollLock", "ContextMenu", "Clear", "Shift", "ShiftLeft", "ShiftRight"),
    *("Backquote", "Backslash", "BracketLeft", "BracketRight", "Comma", "Equal", "Minus", "Period", "Quote"),
    *("Semicolon", "Slash", "IntlBackslash", "Camera"),
    *(f"Arrow{way}" for way in ("Up", "Down", "Left", "Right")),
    *(f"AudioVolume{way}" for way in ("Up", "Down", "Mute")),
    *(f"Media{name}" for name in ("PlayPause", "Play", "Pause", "Stop", "Record", "TrackNext", "TrackPrevious")),
    *(f"Numpad{name}" for name in (*digits, "Enter", "Add", "Subtract", "Multiply", "Divide", "Decimal")),
    *(f"F{number}" for number in range(1, 25)),
    *(f"Key{letter}" for letter in ascii_uppercase),
    *(f"Digit{digit}" for digit in digits),
]
_BY_LOWER_CASE = {name.lower(): name for name in _NAMES}


def checked_capture_key(key: str) -> str:
    name = key if len(key) == 1 and key.isprintable() else _BY_LOWER_CASE.get(key.lower())
    if name is None:
        close = get_close_matches(key.lower(), _BY_LOWER_CASE, 1)
        advice = f"did you mean '{_BY_LOWER_CASE[close[0]]}'?" if close else "use one such as Space, Enter, F9 or b"
        raise ValueError(f"'{key}' is not a key's name; {advice}")
    if name.removeprefix("Key").upper() in set(_TAKEN):
        raise ValueError(f"the page uses '{key}' for something else; set the pedal to none of {', '.join(_TAKEN)}")
    return name
