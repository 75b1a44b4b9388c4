import numpy as np

from . import floats, positive, raw

CASES = [
    raw("AudioSpectrogram", floats(100, 2), window_size=20, stride=7, magnitude_squared=True, atol=1e-4),
    raw("AudioSpectrogram", floats(48, 1), window_size=16, stride=16),
    raw("AudioSpectrogram", floats(10, 1), window_size=16, stride=4),
    *[raw("Mfcc", positive(2, 3, 257), np.int32(rate), unknown=[0, 1], atol=1e-4) for rate in (8000, 16000, 22050)],
    raw(
        "Mfcc", positive(1, 3, 65), np.int32(12800), lower_frequency_limit=150, upper_frequency_limit=6400,
        filterbank_channel_count=10, dct_coefficient_count=10, unknown=[0, 1], atol=1e-4,
    ),
]  # fmt: skip
