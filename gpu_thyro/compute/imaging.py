"""Everything that we ask of cuCIM, and of CuPy's image functions."""

from gpu_thyro.compute.cuda import DeviceArray


def threshold(plane: DeviceArray, method: str) -> int:
    from cucim.skimage import filters

    methods = {
        "otsu": filters.threshold_otsu,
        "isodata": filters.threshold_isodata,
        "yen": filters.threshold_yen,
        "triangle": filters.threshold_triangle,
    }
    return int(methods[method](plane))


def fill_holes(mask: DeviceArray) -> DeviceArray:
    from cupyx.scipy.ndimage import binary_fill_holes

    return binary_fill_holes(mask)


def label(image: DeviceArray, *, by_corners: bool) -> tuple[DeviceArray, int]:
    """The connected regions of equal values other than zero, numbered from 1, and how many.

    Pixels that share a side are connected, and with `by_corners` also those that share a corner.
    """
    from cucim.skimage import measure

    labels, count = measure.label(image, return_num=True, connectivity=1 + by_corners)
    return labels, int(count)
