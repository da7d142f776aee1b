"""HDR and wide-gamut video, as an ordinary screen and the network expect it (ITU-R BT.2100 and BT.2408)."""

from functools import cache

import cv2
import numpy as np

from edgecervix.core.types import Array, Image

_PQ, _HLG = 16, 18  # transfer characteristics, by their numbers in H.273
_BT2020, _DISPLAY_P3 = 9, 12  # colour primaries, likewise
_WHITE_NITS, _HLG_PEAK_NITS, _PQ_PEAK_NITS = 203, 1000, 10_000
_GAMMA, _KNEE, _STEPS = 2.4, 0.8, 4095
# In linear RGB.
_TO_BT709 = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _DISPLAY_P3: [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0982]],
}
_LUMINANCE_BGR = np.array([[0.0593, 0.6780, 0.2627]], np.float32)


def is_wide(transfer: int, primaries: int) -> bool:
    return transfer in (_PQ, _HLG) or primaries in _TO_BT709


def to_standard(signal: Array, transfer: int, primaries: int) -> Image:
    """From BGR values of 0 to 255, which may have fractions. HDR's reference white becomes white."""
    steps = np.clip(signal * np.float32(_STEPS / 255) + np.float32(0.5), 0, _STEPS).astype(np.uint16)
    light = _light(transfer)[steps]
    if transfer == _HLG:  # its screen raises contrast, by luminance so that hue stays
        light *= cv2.pow(cv2.transform(light, _LUMINANCE_BGR), 0.2)[..., None] * (_HLG_PEAK_NITS / _WHITE_NITS)
    if primaries != 1:  # HDR that names none is BT.2020
        light = cv2.transform(light, np.flip(_TO_BT709.get(primaries, _TO_BT709[_BT2020])).astype(np.float32))
    np.maximum(light, 0, out=light)
    if transfer in (_PQ, _HLG):
        # Highlights are rolled off by their brightest channel: clipping each would turn bright pink to white.
        peak = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], _KNEE))
        light *= ((_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak)[..., None]
    return cv2.convertScaleAbs(cv2.pow(light, 1 / _GAMMA), alpha=255)


@cache
def _light(transfer: int) -> Array:
    """For each step of the signal: the screen's light, where white is 1; or for HLG the scene's, where the peak is."""
    signal = np.linspace(0, 1, _STEPS + 1)
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        light *= _PQ_PEAK_NITS / _WHITE_NITS
    elif transfer == _HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = signal**_GAMMA
    return light.astype(np.float32)
