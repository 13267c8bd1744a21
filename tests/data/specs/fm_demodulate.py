"""Demodulates FM from I and Q samples, then filters and decimates."""

import numpy as np
from scipy import signal

CHANNELS, SAMPLES, DECIMATION = 3, 44, 4
TAPS = signal.firwin(15, 0.2)


def fm_demodulate(iq: "f32[CHANNELS, SAMPLES, 2]") -> "f32[CHANNELS, SAMPLES // DECIMATION]":
    i, q = np.moveaxis(iq, -1, 0)
    phase = np.unwrap(np.arctan2(q, i), axis=1)
    audio = np.diff(phase, axis=1, prepend=phase[:, :1])
    return signal.lfilter(TAPS, 1.0, audio, axis=-1)[:, ::DECIMATION]
