"""Cytology, as the workflow sees it."""

from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.lazy import Deferred


class Cytology:
    name = "cytology"
    title = "Cytology"
    version = 1
    settings_type = CytologySettings
    column_keys = location_keys = frozenset({"file", "magnification", "pixel_size_um"})
    cuda_libraries: tuple[str, ...] = ("cupy", "cucim")
    needs_every_file = False

    suggest = Deferred("cytology.folders:suggest")
    sources = Deferred("cytology.sources:find_sources")
    inspect = Deferred("cytology.sources:inspect_headers")
    extract_settings = staticmethod(CytologySettings.for_extract)
    extract = Deferred("cytology.extract:extract_source")
    model_type = Deferred("cytology.estimator:CytologyModel")
    estimator_type = Deferred("cytology.estimator:CytologyClassifier")
    training_rows = Deferred("cytology.estimator:training_rows")
    paper_protocol = Deferred("cytology.comparisons:split_by_image")
    compare_in_fold = Deferred("cytology.comparisons:compare_in_fold")
    summarise_folds = Deferred("cytology.comparisons:summarise_folds")
    describe = Deferred("cytology.describe:describe")
    simulate = Deferred("cytology.simulate:simulate_cases")
    self_test = Deferred("cytology.reference:self_test")
