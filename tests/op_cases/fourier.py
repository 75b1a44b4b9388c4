import numpy as np
import tensorflow as tf

from . import case, floats, raw

LENGTHS = [1, 2, 8, 15, 400, 521, 600]  # by the kernel, by a matrix and by Bluestein's algorithm
GRIDS = {"2D": [(4, 8), (3, 5), (4, 1)], "3D": [(2, 3, 4)]}


def numbers(*shape):
    return floats(*shape, dtype=np.complex64)


def real(op, x, *lengths):
    return raw(op, x, fft_length=lengths, atol=1e-4 if op.startswith("R") else 1e-5)


def there_and_back(x, length):
    spectrum = tf.signal.stft(x, length, 10, length)
    return spectrum, tf.signal.inverse_stft(spectrum, length, 10, length, tf.signal.inverse_stft_window_fn(10))


def phases(x):
    spectrum = tf.signal.rfft(x)
    return tf.math.angle(spectrum), tf.atan2(tf.math.imag(spectrum), tf.math.real(spectrum))


CASES = [
    *[case("RFFT", phases, floats(6, n), unknown=[0], atol=1e-3) for n in (6, 8, 600)],
    *[real("RFFT", floats(2, n + 1), n) for n in LENGTHS],
    *[real("IRFFT", numbers(2, n // 2 + 2), n) for n in LENGTHS],
    *[raw("FFT", numbers(2, n), unknown=[0], atol=1e-4) for n in LENGTHS],
    *[raw("IFFT", numbers(2, n), unknown=[0]) for n in LENGTHS],
    *[real(op, make(n), n) for op, make in [("RFFT", floats), ("IRFFT", numbers)] for n in (6, 8)],
    *[real(f"RFFT{name}", floats(2, *grid), *grid) for name, grids in GRIDS.items() for grid in grids],
    *[real(f"IRFFT{name}", numbers(2, *grid), *grid) for name, grids in GRIDS.items() for grid in grids],
    *[
        raw(op + name, numbers(2, *grid), unknown=[0])
        for op in ["FFT", "IFFT"]
        for name, grids in GRIDS.items()
        for grid in grids
    ],
    case("RFFT", lambda x: tf.signal.rfft(x, [16]), floats(2, 11)),
    case("RFFT", lambda x: tf.signal.dct(x, norm="ortho"), floats(2, 13), unknown=[0]),
    *[case("IRFFT", lambda x, n=n: there_and_back(x, n), floats(2, 100)) for n in (32, 40)],
]
