"""The paper's db4 filter as convolutions, so that it is exported with the network."""

import numpy as np
import pywt
import torch
from torch import Tensor, nn
from torch.nn import functional

BANDS = {"none": (), "ll": ("rec_lo",), "ll+hh": ("rec_lo", "rec_hi")}
WAVELET = pywt.Wavelet("db4")
OVERHANG = WAVELET.rec_len - 2


class WaveletFilter(nn.Module):
    """One level of the transform, the other bands zeroed, and its inverse. Sides must be even."""

    kernels: Tensor

    def __init__(self, bands: str) -> None:
        super().__init__()
        taps = [np.array(getattr(WAVELET, name), np.float32) for name in BANDS[bands]]
        kernels = np.array([np.outer(one, one) for one in taps] * 3, np.float32)
        self.register_buffer("kernels", torch.from_numpy(kernels)[:, None], persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, 3, height, width), to the same."""
        if not self.kernels.numel():
            return pixels
        padded = functional.pad(pixels, (OVERHANG,) * 4, mode="replicate")
        kept = functional.conv2d(padded, self.kernels, stride=2, groups=3)
        return functional.conv_transpose2d(kept, self.kernels, None, 2, OVERHANG, groups=3)
