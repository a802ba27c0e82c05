import numpy as np

from gpu_thyro.modality.spool import Spool


def test_arrays_of_any_layout_come_back_whole_between_writes(tmp_path):
    codes = np.arange(60_000, dtype=np.uint16).reshape(200, 300)
    arrays = [codes, codes.T, codes[::2, 1:], codes[:0], codes[:, :0], np.array(0.5), codes / 3]
    spool = Spool(tmp_path)
    for number, array in enumerate(arrays):
        spool.write(str(number), array)
        for name, expected in zip(spool, arrays[: number + 1], strict=True):
            np.testing.assert_array_equal(spool[name], expected, strict=True)
