"""A pixel size that training stated, and `predict` does not."""

import pandas as pd
import pytest
import tifffile

import gpu_thyro
from tests.fields import simulated_field, write_image
from tests.studies import HERE, charts_unrendered, table

FRAME = (400, 300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stated")
    for case in range(8):
        write_image(folder / f"{case}.bmp", simulated_field(case, case % 2, FRAME))
    rows = [{"sample": f"c{case}", "label": case % 2, "file": f"{case}.bmp"} for case in range(8)]
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    (folder / "study.toml").write_text(
        '[cohort]\nsheet = "sheet.csv"\n[validation]\nfolds = 2\nrepeats = 1\n'
        "[cytology]\npixel_size_um = 0.3217\nmin_nuclei = 5"
    )
    field = simulated_field(20, True, FRAME)
    write_image(folder / "same.bmp", field)
    write_image(folder / "camera.bmp", simulated_field(21, True, (480, 360)))
    write_image(folder / "objective.bmp", simulated_field(22, True, FRAME, zoom=0.4))
    scale = {"PhysicalSizeX": 0.9, "PhysicalSizeY": 0.9}
    tifffile.imwrite(folder / "header.ome.tif", simulated_field(23, True, FRAME), metadata=scale)
    with charts_unrendered():
        gpu_thyro.run(folder / "study.toml", folder / "trained", **HERE)
    return folder


def predicted(folder, files, **columns):
    """Return the predictions, and the pixel size that each image was measured at."""
    names = [file.partition(".")[0] for file in files]
    pd.DataFrame({"sample": names, "file": files, **columns}).to_csv(
        folder / "new.csv", index=False
    )
    with charts_unrendered():
        gpu_thyro.predict(folder / "trained/model", folder / "new.csv", folder / "new", **HERE)
    found = folder / "new/cytology"
    return table(found / "predictions.csv"), table(found / "qc.csv")["pixel_size_um"]


def test_it_is_reused_for_the_training_camera_and_for_no_other(folder):
    files = ["same.bmp", "camera.bmp", "objective.bmp", "header.ome.tif"]
    found, sizes = predicted(folder, files)
    assert sizes.to_dict() == {"same": "0.3217", "camera": "", "objective": ""}
    assert found.loc[["camera", "objective"], "reason"].str.contains("without sizes").all()
    assert pd.isna(found.loc["header", "probability"])
    assert "says that its pixels are 0.9 um" in found.loc["header", "reason"]

    restated, sizes = predicted(folder, files, pixel_size_um=0.3217)
    assert (sizes == 0.3217).all()
    assert restated.loc["same", "probability"] == found.loc["same", "probability"]
    assert 0 < restated.loc["header", "probability"] < 1
