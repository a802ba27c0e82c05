"""Segmenting on a CUDA GPU: our kernels run the network, and cuCIM labels its cores."""

import math
from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from gpu_thyro.compute import imaging
from gpu_thyro.compute.cuda import DeviceArray, Gpu, current_gpu
from gpu_thyro.cytology.segmenter.architecture import INPUT_OF_LEVEL, LAYERS, MAPS, weights
from gpu_thyro.cytology.segmenter.objects import STEPS, SURE_LOGIT, empty_tallies, numbers_of
from gpu_thyro.cytology.segmenter.resampling import (
    network_side,
    shown_side,
    taps_to_image,
    taps_to_network,
)

SOURCE = Path(__file__).with_name("kernels.cu")
# As in kernels.cu: a thread of `convolve` sums this many channels of this many pixels.
_GROUP, _PIXELS_PER_THREAD = 8, 3
_THREADS, _CELLS_PER_THREAD = 128, 16
# A batch of this many network pixels needs about 1.5 GB, and is more than enough to fill a card.
_BATCH_PX = 1 << 24
# The kernels number a field's cells in 32 bits. This many would need over 20 GB.
_LARGEST_FIELD_PX = 1 << 28
_weights_on: WeakKeyDictionary[Gpu, dict[str, DeviceArray]] = WeakKeyDictionary()


def segment_fields(
    fields: Sequence[DeviceArray], scales: Sequence[float], gpu: Gpu
) -> list[DeviceArray]:
    """Labels on the card, from RGB fields on the card. Fields of one size share their launches."""
    alike: dict[tuple[int, int], list[int]] = {}
    for number, (field, scale) in enumerate(zip(fields, scales, strict=True)):
        sides = network_side(field.shape[0], scale), network_side(field.shape[1], scale)
        alike.setdefault(sides, []).append(number)
    labels = {}
    for (rows, columns), numbers in alike.items():
        if rows * columns > _LARGEST_FIELD_PX:
            raise MemoryError(
                f"A field of {columns} x {rows} network pixels is too large for CUDA."
            )
        most = max(1, _BATCH_PX // (rows * columns))
        for start in range(0, len(numbers), most):
            batch = numbers[start : start + most]
            inputs = gpu.empty((len(batch), 3, rows, columns), np.float32)
            for place, number in enumerate(batch):
                write_network_input(fields[number], scales[number], inputs[place], gpu)
            maps = run_network(inputs, gpu)
            for place, number in enumerate(batch):
                height, width, _ = fields[number].shape
                labels[number] = labels_of(maps[place], height, width, scales[number], gpu)
    return [labels[number] for number in range(len(fields))]


def write_network_input(rgb: DeviceArray, scale: float, planes: DeviceArray, gpu: Gpu) -> None:
    (height, width, _), (_, rows, columns) = rgb.shape, planes.shape
    taps = *taps_to_network(height, scale), *taps_to_network(width, scale)
    tables = map(gpu.constant, (*taps, INPUT_OF_LEVEL))
    arguments = rgb, width, rows, columns, taps[0].shape[1], *tables, planes
    _for_each(rows * columns, gpu, "resample", *arguments)


def run_network(planes: DeviceArray, gpu: Gpu) -> DeviceArray:
    """From inputs to maps, both shaped (fields, planes, rows, columns)."""
    on_card = _weights(gpu)
    kept: dict[str, DeviceArray] = {}
    for layer in LAYERS:
        fields, inputs, height, width = planes.shape
        rows, columns = height // layer.stride, width // layer.stride
        out = gpu.empty((fields, layer.channels, rows, columns), np.float32)
        strips = math.ceil(math.ceil(rows / _PIXELS_PER_THREAD) * columns / _THREADS)
        groups = math.ceil(layer.channels / _GROUP)
        gpu.kernels(SOURCE).launch(
            "convolve",
            fields * strips * groups,
            _THREADS,
            *(planes, inputs, height, width, on_card[layer.name]),
            *(layer.side, layer.stride, layer.padding, layer.is_rectified, layer.channels, out),
        )
        planes = out
        if layer.joins:
            planes, cells = kept.pop(layer.joins), 4 * fields * layer.channels * rows * columns
            _for_each(cells, gpu, "enlarge_and_add", out, 2 * columns, cells, planes)
        if any(later.joins == layer.name for later in LAYERS):
            kept[layer.name] = planes
    maps = gpu.empty((fields, MAPS, 2 * rows, 2 * columns), np.float32)
    cells = fields * MAPS * 4 * rows * columns
    _for_each(cells, gpu, "cells_to_pixels", planes, rows, columns, cells, maps)
    return maps


def run_from_host(planes: np.ndarray) -> np.ndarray:
    gpu = current_gpu()
    return gpu.download(run_network(gpu.upload(planes), gpu))


def labels_of(maps: DeviceArray, height: int, width: int, scale: float, gpu: Gpu) -> DeviceArray:
    """The nuclei in the network's maps, as labels of the image's size."""
    rows, columns = shown_side(height, scale), shown_side(width, scale)
    padded, maps = maps, gpu.empty((2, rows, columns), np.float32)
    is_core, sides = gpu.empty((rows, columns), np.bool_), (*padded.shape[1:], rows, columns)
    _for_each(rows * columns, gpu, "crop_and_mark_cores", padded, *sides, maps, is_core)
    cores, _ = imaging.label(is_core, by_corners=False)
    nearest = gpu.empty((rows, columns), np.int32)
    arguments = maps, cores, rows, columns, gpu.constant(STEPS), len(STEPS), nearest
    _for_each(rows * columns, gpu, "nearest_cores", *arguments)
    pieces, count = imaging.label(nearest, by_corners=False)
    tallies = gpu.upload(empty_tallies(count))
    _for_each(rows * columns, gpu, "tally", maps, pieces, rows * columns, SURE_LOGIT, tallies)
    numbers = gpu.upload(numbers_of(gpu.download(tallies)))

    labels = gpu.empty((height, width), np.int32)
    tables = map(gpu.constant, (*taps_to_image(height, scale), *taps_to_image(width, scale)))
    sources = maps, pieces, columns, numbers
    _for_each(height * width, gpu, "draw", *sources, height, width, *tables, labels)
    return labels


def _for_each(cells: int, gpu: Gpu, kernel: str, *arguments: object) -> None:
    blocks = math.ceil(cells / (_THREADS * _CELLS_PER_THREAD))
    gpu.kernels(SOURCE).launch(kernel, blocks, _THREADS, *arguments)


def _weights(gpu: Gpu) -> dict[str, DeviceArray]:
    """For each layer and group of its channels: the biases, then the weights by tap and input."""
    if gpu not in _weights_on:
        on_card = {}
        for layer in LAYERS:
            kernels = weights()[f"{layer.name}.weight"].transpose(0, 2, 3, 1)
            kernels = kernels.reshape(layer.channels, -1)
            table = np.column_stack([weights()[f"{layer.name}.bias"], kernels])
            table = np.pad(table, ((0, -layer.channels % _GROUP), (0, 0)))
            grouped = table.reshape(-1, _GROUP, table.shape[1]).transpose(0, 2, 1)
            on_card[layer.name] = gpu.constant(grouped)
        _weights_on[gpu] = on_card
    return _weights_on[gpu]
