"""MALDI imaging, as the workflow sees it."""

from gpu_thyro.lazy import Deferred
from gpu_thyro.maldi.settings import MaldiSettings


class Maldi:
    name = "maldi"
    title = "MALDI imaging"
    version = 2
    settings_type = MaldiSettings
    column_keys = frozenset({"file", "mask"})
    location_keys = column_keys | {"spectra", "verify_checksum"}
    cuda_libraries: tuple[str, ...] = ("cupy",)
    needs_every_file = True

    suggest = Deferred("maldi.sources:suggest")
    sources = Deferred("maldi.sources:find_sources")
    inspect = Deferred("maldi.sources:inspect_headers")
    can_split = Deferred("maldi.sources:holds_profiles")
    extract_settings = staticmethod(MaldiSettings.for_extract)
    extract = Deferred("maldi.extract:extract_source")
    extract_piece = Deferred("maldi.extract:extract_piece")
    model_type = Deferred("maldi.model:MaldiModel")
    estimator_type = Deferred("maldi.estimator:MaldiClassifier")
    training_rows = Deferred("maldi.estimator:training_rows")
    paper_protocol = Deferred("maldi.cohort_matrix:select_then_validate")
    apply = Deferred("maldi.maps:risk_map")
    apply_piece = Deferred("maldi.maps:pixel_risks")
    describe = Deferred("maldi.describe:describe")
    simulate = Deferred("maldi.simulate:simulate_cubes")
    self_test = Deferred("maldi.reference:self_test")
