"""GIST for the VOC thumbnails, in images a second, beside the same filters in SciPy's FFT."""

import concurrent.futures
import os
import time

import numpy as np
import scipy.fft
from harness import data_folder, print_table

from jaxctx.boxes.gist import gabor_filters
from jaxctx.devices import each
from jaxctx.formats.gist_features import BATCH, SIDE, gist_features, gist_of_batch, shrunk
from jaxctx.formats.images import find_images
from jaxctx.padding import pad

GABOR = gabor_filters(SIDE, (8, 8, 4))
CYCLES = scipy.fft.fftfreq(SIDE + 10) * (SIDE + 10)
BLUR = np.float32(0.5 ** ((CYCLES[:, None] ** 2 + CYCLES[: SIDE // 2 + 6] ** 2) / 16))
SCIPY_BATCH = 2  # larger batches are slower


def scipy_gist(images):
    def blurred(planes):
        return scipy.fft.irfft2(scipy.fft.rfft2(planes) * BLUR)

    planes = np.log1p(images.transpose(0, 3, 1, 2), dtype=np.float32)
    planes = np.pad(planes, ((0, 0), (0, 0), (5, 5), (5, 5)), "symmetric")
    planes -= blurred(planes)
    planes /= 0.2 + np.sqrt(np.abs(blurred(planes.mean(1, keepdims=True) ** 2)))
    spectra = scipy.fft.fft2(planes[..., 5:-5, 5:-5])[:, :, None] * GABOR
    energy = np.abs(scipy.fft.ifft2(spectra, overwrite_x=True))
    means = np.float32(np.kron(np.eye(4), np.full(SIDE // 4, 4 / SIDE)))
    return (means @ energy @ means.T).mT.reshape(len(images), -1)


def in_threads(task, items):
    batches = (items[i : i + SCIPY_BATCH] for i in range(0, len(items), SCIPY_BATCH))
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        return np.concatenate(list(pool.map(task, batches)))


def read(paths):
    return np.stack([shrunk(path) for path in paths])


def our_filters(images):
    batches = (pad(images[i : i + BATCH], BATCH) for i in range(0, len(images), BATCH))
    return np.concatenate(list(each(gist_of_batch, None, batches)))[: len(images)]


def compare(ours, theirs, items):
    speeds, results = [], []
    for task in ours, lambda items: in_threads(theirs, items):
        task(items[: 2 * BATCH])
        began = time.perf_counter()
        results.append(task(items))
        speeds.append(len(items) / (time.perf_counter() - began))
    np.testing.assert_allclose(*results, atol=1e-4)
    return [*map(round, speeds), speeds[0] / speeds[1]]


if __name__ == "__main__":
    paths = list(find_images(data_folder() / "voc2007" / "thumbnails").values())
    print_table(
        f"GIST of {len(paths):,} thumbnails, in images a second, after compiling",
        ["What", "jaxctx", "SciPy", "Ratio"],
        [
            ["The filters", *compare(our_filters, scipy_gist, read(paths))],
            ["From files", *compare(gist_features, lambda some: scipy_gist(read(some)), paths)],
        ],
    )
