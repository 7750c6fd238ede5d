import numpy as np
import pytest
import soundfile

from bnn.data import ClipSettings
from bnn.data.clips.audio import fitted, read_sound, sound_clip
from tests.train.extra import backend, needs_training

SETTINGS = ClipSettings(sample_rate=8000)


def chord(rate):
    t = np.arange(rate) / rate
    return 0.3 * np.sin(2 * np.pi * 440 * t) * t + 0.1 * np.sin(2 * np.pi * 1700 * t)


def tensorflow_mfccs(wave):
    tf = backend().tf
    power = tf.abs(tf.signal.stft(wave, 320, 163, 512)) ** 2
    mel = tf.signal.linear_to_mel_weight_matrix(40, 257, 8000, 20, 4000, tf.float64)
    found = tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(power @ mel + 1e-6)).numpy()
    found[:, 0] /= 2**0.5  # it scales the first coefficient as HTK does
    return found[:, :10]


@needs_training
def test_mfccs_are_tensorflows():
    wave = chord(8000) + np.random.default_rng(0).normal(0, 0.01, 8000)
    theirs = tensorflow_mfccs(wave).reshape(2, 24, 10)
    assert np.abs(sound_clip(wave, SETTINGS) - theirs).max() < 1e-4
    assert np.abs(sound_clip(np.roll(wave, 5), SETTINGS) - theirs).max() > 1e-2


@pytest.mark.parametrize(
    ("rate", "subtype", "channels"),
    [(44100, "PCM_24", 2), (16000, "FLOAT", 1), (8000, "PCM_16", 1)],
)
def test_any_rate_and_depth_gives_the_same_sound(tmp_path, rate, subtype, channels):
    whistle = 0.2 * np.sin(2 * np.pi * 7000 * np.arange(rate) / rate) * (rate > 14000)
    wave = np.stack([chord(rate) + whistle] * channels, 1)
    soundfile.write(tmp_path / "a.wav", wave, rate, subtype)
    found, _ = read_sound(tmp_path / "a.wav", 8000)
    assert np.abs(found - chord(8000))[50:-50].max() < 2e-3


def test_a_word_lies_in_the_middle_however_long_its_recording():
    word, centred = np.ones(4), [0, 0, 0, 1, 1, 1, 1, 0, 0, 0]
    assert fitted(word, 10).tolist() == centred
    assert fitted(np.concatenate([[0.5], np.zeros(30), word, np.zeros(9)]), 10).tolist() == centred
    assert fitted(np.zeros(30), 10).tolist() == [0] * 10
