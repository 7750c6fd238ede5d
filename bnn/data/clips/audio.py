"""Sound as frames of mel-frequency cepstral coefficients (MFCCs)."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np

from bnn.data.clips.settings import AUDIO, MAX_SAMPLE_RATE, ClipSettings
from bnn.data.dataset import check_size
from bnn.data.signals import read_signal
from bnn.errors import BnnError
from bnn.files import StrPath

SOUND_SUFFIXES = (".wav", ".wave")

_LOWEST_HZ = 20.0
# Keeps the logarithm of digital silence near that of a quiet room.
_POWER_FLOOR = 1e-6


def holds_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES


def read_sound(path: StrPath, sample_rate: int | None = None) -> tuple[np.ndarray, int]:
    """The mean of a WAV file's channels, from −1 to 1, and its rate, which may be asked for."""
    signal = read_signal(Path(path), (), (), 1)
    assert signal.stated.sample_rate and signal.stated.full_scale
    wave, rate = (
        signal.values.mean(axis=1) / signal.stated.full_scale,
        int(signal.stated.sample_rate),
    )
    if not 1000 <= rate <= MAX_SAMPLE_RATE:
        raise BnnError(f"Its sample rate is {rate:,} Hz. Give 1,000 to {MAX_SAMPLE_RATE:,} Hz.")
    if sample_rate in (None, rate):
        return wave, rate
    from scipy.signal import resample_poly

    assert sample_rate
    check_size("Its resampled sound", (len(wave) * sample_rate // rate,), 8)
    return resample_poly(wave, sample_rate, rate), sample_rate


def sound_clip(wave: np.ndarray, settings: ClipSettings) -> np.ndarray:
    """(frames, rows a frame, coefficients), from sound at the settings' sample rate."""
    settings = settings.completed(AUDIO)
    assert settings.clip_ms and settings.frames
    rows = mfcc(fitted(wave, _samples(settings.clip_ms, settings)), settings)
    return rows.reshape(settings.frames, *settings.shape).astype(np.float32)


def fitted(wave: np.ndarray, length: int) -> np.ndarray:
    """A short sound in the middle of silence, or a long one's loudest stretch."""
    if (spare := length - len(wave)) >= 0:
        return np.pad(wave, (spare // 2, spare - spare // 2))
    energy = np.concatenate([[0], np.square(wave, dtype=np.float64).cumsum()])
    stretches = energy[length:] - energy[:-length]
    # Every stretch around a short word is about as loud, and the middle one centres it.
    quieter = np.flatnonzero(stretches < 0.99 * stretches.max())
    around = np.concatenate([[-1], quieter, [len(stretches)]])
    after = np.searchsorted(around, stretches.argmax())
    start = (around[after - 1] + around[after]) // 2
    return wave[start : start + length]


def mfcc(wave: np.ndarray, settings: ClipSettings) -> np.ndarray:
    """(rows, coefficients), from Hann windows at the widest even step that fits the sound."""
    from scipy import fft

    assert settings.window_ms and settings.rows and settings.bands and settings.sample_rate
    window = _samples(settings.window_ms, settings)
    starts = np.arange(settings.rows) * ((len(wave) - window) // max(1, settings.rows - 1))
    pieces = np.lib.stride_tricks.sliding_window_view(wave, window)[starts]
    points = 1 << (window - 1).bit_length()
    power = np.abs(fft.rfft(pieces * np.hanning(window + 1)[:-1], points)) ** 2
    bands = power @ _mel_filters(points, settings.sample_rate, settings.bands)
    return fft.dct(np.log(bands + _POWER_FLOOR), norm="ortho")[:, : settings.coefficients]


def _samples(milliseconds: float, settings: ClipSettings) -> int:
    if not settings.sample_rate:
        raise BnnError("Sound needs a sample rate. Give the settings a sample_rate.")
    return round(milliseconds * settings.sample_rate / 1000)


@lru_cache(maxsize=4)
def _mel_filters(points: int, rate: int, bands: int) -> np.ndarray:
    """Triangles on HTK's mel scale, with a row for each of the spectrum's bins."""

    def mel(hertz: np.ndarray | float) -> np.ndarray:
        return 1127 * np.log1p(hertz / 700)

    centres, step = np.linspace(mel(_LOWEST_HZ), mel(rate / 2), bands + 2, retstep=True)
    bins = mel(np.fft.rfftfreq(points, 1 / rate))
    return (1 - np.abs(bins[:, None] - centres[1:-1]) / step).clip(0)
