"""GIST: how much of each scale and direction of texture there is in each part of an image.

The filters and the order of the values are those of the LEAR group's program.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

_MARGIN = 5  # pixels, mirrored round the image for the blur
_BLUR_CUTOFF = 4  # cycles an image


def gist(
    image: Shaped[Array, "side side 3"], blocks: int = 4, orientations: tuple[int, ...] = (8, 8, 4)
) -> Float[Array, "feature"]:
    """For a square RGB image from 0 to 255, whose side is even and divides into `blocks`.

    `orientations` is the number of directions at each scale, from fine to coarse.
    """
    side = len(image)
    spectra = jnp.fft.fft2(_even_contrast(image))

    def band_sums(gain: Float[Array, "y x"]) -> Float[Array, "3 block x"]:
        response = jnp.fft.ifft2(spectra * gain)
        energy = jnp.sqrt(response.real**2 + response.imag**2)  # `abs` is slower, as is `sum`
        return functools.reduce(jnp.add, jnp.unstack(energy.reshape(3, blocks, -1, side), axis=2))

    # One filter's responses stay in the processor's cache.
    bands = jax.lax.map(band_sums, gabor_filters(side, orientations))
    sums = bands.reshape(-1, 3, blocks, blocks, side // blocks).sum(-1)
    return sums.transpose(1, 0, 3, 2).ravel() / (side // blocks) ** 2


def gabor_filters(side: int, orientations: tuple[int, ...]) -> Float[np.ndarray, "filter y x"]:
    """Gains by frequency: a ring for each scale, cut into wedges."""
    frequency = np.fft.fftfreq(side) + 1j * np.fft.fftfreq(side)[:, None]
    filters = []
    for scale, count in enumerate(orientations):
        off_ring = np.abs(frequency) / (0.3 / 1.85**scale) - 1
        for turn in np.arange(count) * np.pi / count:
            off_wedge = (np.angle(frequency) + turn + np.pi) % (2 * np.pi) - np.pi
            filters.append(np.exp(-3.5 * off_ring**2 - np.pi / 32 * (count * off_wedge) ** 2))
    return np.array(filters, np.float32)


def _even_contrast(image: Shaped[Array, "side side 3"]) -> Float[Array, "3 side side"]:
    """The logarithm of each colour, less its local mean, over the local contrast."""
    mirrored = np.pad(np.arange(len(image)), _MARGIN, "symmetric")
    padded = jnp.log(1 + image[mirrored][:, mirrored].astype(jnp.float32).transpose(2, 0, 1))
    detail = padded - _blurred(padded)
    contrast = jnp.sqrt(jnp.abs(_blurred(((detail[0] + detail[1] + detail[2]) / 3) ** 2)))
    return (detail / (0.2 + contrast))[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


def _blurred(planes: Float[Array, "*plane side side"]) -> Float[Array, "*plane side side"]:
    """A Gaussian filter splits by axis, and two small products are quicker than two transforms."""
    side = planes.shape[-1]
    gain = 0.5 ** ((np.fft.fftfreq(side) * side / _BLUR_CUTOFF) ** 2)
    blur = np.fft.ifft(gain * np.fft.fft(np.eye(side))).real.astype(np.float32)
    across = jnp.matmul(planes, blur, precision="highest")
    return jnp.matmul(across.mT, blur, precision="highest").mT
