"""Giving new images the pixel size that the training study stated, where it holds for them.

That size describes one camera behind one objective, and new images may come from others. So each
image is first measured without it, and again with it only if it looks like that camera's.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpu_thyro.cytology.cases import POWERS, is_same_size
from gpu_thyro.cytology.nuclei.model import NucleiModel
from gpu_thyro.cytology.nuclei.ruler import Camera
from gpu_thyro.cytology.passes import NucleiExtraction
from gpu_thyro.cytology.settings import CytologySettings, SlideSettings
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.modality.inputs import FileInputs, Problems
from gpu_thyro.modality.passes import PassResult, Source, Workspace


def with_stated_size(
    inputs: FileInputs, settings: CytologySettings, model: NucleiModel, problems: Problems
) -> FileInputs:
    """The inputs of a study that states no pixel size, to be measured as the model's were."""
    size, rulers = model.stated_pixel_size_um, model.reading.rulers
    cameras = {
        power: (camera.frame.tolist(), camera.diameters_px.tolist())
        for place, power in enumerate(POWERS)
        if (camera := rulers[place if model.by_power else -1].camera)
    }
    if math.isnan(size) or not cameras:
        return inputs
    problems.warnings.append(
        f"[cytology] An image with the training images' frame size, and nuclei of like size, is "
        f"taken to have their pixels of {size:g} um."
    )
    optics = _TrainingOptics(
        slide_field_px=settings.slide_field_px, pixel_size_um=size, cameras=cameras
    )
    return replace(inputs, extraction=_AtStatedSize(optics))


class _TrainingOptics(SlideSettings):
    """As settings, these are part of each extract's key in the cache."""

    pixel_size_um: float
    cameras: dict[str, tuple[list[float], list[float]]]
    """The fields of each magnification's `Camera`."""


@dataclass(frozen=True)
class _AtStatedSize(NucleiExtraction):
    """The usual extraction, repeated at the stated size for an image from the training camera."""

    settings: _TrainingOptics

    def run(self, subject: Source, work: Workspace) -> PassResult:
        found, details = super().run(subject, work), dict(subject.details)
        if details["power"] not in self.settings.cameras:
            return found
        camera = Camera(*map(np.array, self.settings.cameras[details["power"]]))
        stated, in_header = self.settings.pixel_size_um, float(found.arrays["pixel_size_um"])
        if math.isnan(in_header):
            if camera.took(found.arrays):
                details["pixel_size_um"] = stated
                return super().run(replace(subject, details=tuple(details.items())), work)
        elif camera.has_frame_of(found.arrays) and not is_same_size(in_header, stated):
            # The training study may have stated its size because this camera's headers are wrong.
            raise DamagedFileError(
                f"{subject.paths[0].name} says that its pixels are {in_header:g} um, but training "
                f"images with this frame size were stated to have {stated:g} um. Give the right "
                "one as pixel_size_um, in [cytology] or in a column of the sheet."
            )
        return found
