import numpy as np
import pytest

from gpu_thyro.learn.classifier import TunedClassifier
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.maldi import MaldiSettings
from gpu_thyro.maldi.modality import Maldi
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.maldi.simulate import Proteome, time_of_flight_axis
from tests.cubes import AXIS, PROTEOME, extracted, patient_spectra, write_cube
from tests.datasets import dataset_of, fit, risks_of

FINE_AXIS = time_of_flight_axis(20_000)
OUTCOMES, PATIENTS = np.arange(12) % 2, np.arange(12).astype(str)


def model_of(records, patients=PATIENTS, **settings):
    training = dataset_of(records, OUTCOMES[: len(records)], patients)
    return fit(Maldi(), MaldiSettings(method="paper", **settings), training).model


@pytest.fixture(scope="module")
def record_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("cubes") / "cube.imzML"

    def record(spectra, axis=AXIS, level="mean", **options):
        return [extracted(write_cube(path, spectra, axis, **options), level=level).arrays]

    return record


@pytest.fixture(scope="module")
def records(record_of):
    return [record_of(patient_spectra(seed, outcome)) for seed, outcome in enumerate(OUTCOMES)]


@pytest.fixture(scope="module")
def fitted(records):
    return model_of(records)


def test_it_selects_true_markers_and_calls_new_patients(fitted, record_of):
    markers = PROTEOME.mz[PROTEOME.effect != 0]
    assert (np.abs(fitted.selected.mz[:3, None] / markers - 1).min(axis=1) < 0.001).all()
    new = [record_of(patient_spectra(100 + seed, seed % 2)) for seed in range(6)]
    assert (risks_of(Maldi(), fitted, new) > 0.5).tolist() == [False, True] * 3


def test_a_second_fit_and_a_stored_model_give_the_same_risks(fitted, records):
    risks = risks_of(Maldi(), fitted, records).tolist()
    assert risks_of(Maldi(), model_of(records), records).tolist() == risks
    stored = from_arrays(MaldiModel, to_arrays(fitted))
    assert [stored.assess(record).probability for record in records] == risks


NO_CALLS = {
    "every pixel is empty": (np.zeros((2, 3000)), AXIS, {}),
    "empty, flat": (np.full((2, 3000), 8.1), AXIS, {}),
    "clear of the noise": (np.random.default_rng(0).poisson(50, (6, 3000)), AXIS, {}),
    "does not cover": (patient_spectra(50)[:, :1800], AXIS[:1800], {}),
    "drifted by +6": (patient_spectra(50), AXIS * 1.0065, {}),
    "unlike the training cubes": (
        Proteome.random(9, peaks=9).spectra(AXIS, np.zeros(3), np.random.default_rng(0)),
        AXIS,
        {},
    ),
    "it shows": (patient_spectra(50) * (AXIS < 6000), AXIS, {}),
    "times as far apart": (patient_spectra(50, axis=FINE_AXIS), FINE_AXIS, {}),
    "holds centroid spectra": ([PROTEOME.height], PROTEOME.mz, {"spec_type": "centroid"}),
}


@pytest.mark.parametrize("reason", NO_CALLS)
def test_a_cube_that_the_model_cannot_read_gets_a_no_call(fitted, record_of, reason):
    spectra, axis, options = NO_CALLS[reason]
    risk = fitted.assess(record_of(spectra, axis, **options))
    assert np.isnan(risk.probability)
    assert reason in risk.reason


def test_ions_outside_the_training_range_do_not_move_a_risk(fitted, record_of):
    lower = np.linspace(2000, 2998, 700)
    matrix_peaks = 170 + 9000 * np.exp(-0.5 * ((lower - 2400) / 15) ** 2)
    for malignant in (False, True):
        spectra = patient_spectra(60, malignant, pixels=1)
        wider = record_of(np.c_[[matrix_peaks], spectra], np.r_[lower, AXIS])
        expected = fitted.assess(record_of(spectra)).probability
        assert fitted.assess(wider).probability == pytest.approx(expected, abs=0.01)


def test_a_blank_section_does_not_spoil_a_samples_other_cube(fitted, records, record_of):
    risk = fitted.assess(records[1] + record_of(np.zeros((2, 3000))))
    assert risk.probability == fitted.assess(records[1]).probability
    assert risk.reason.startswith("scored from 1 of 2 cubes")


def test_a_mass_range_cannot_pass_for_a_marker(record_of):
    def record(seed, points):
        return record_of(patient_spectra(seed)[:, :points], AXIS[:points])

    records = [record(seed, 2600 if outcome else 3000) for seed, outcome in enumerate(OUTCOMES)]
    model = model_of(records)
    assert model.frame.features.mz.max() <= AXIS[2599] < PROTEOME.mz.max()


def test_one_truncated_cube_does_not_narrow_the_model(records, record_of):
    truncated = record_of(patient_spectra(0)[:, :2500], AXIS[:2500])
    model = model_of([truncated, *records[1:]])
    assert model.frame.span.tolist() == AXIS[[0, -1]].tolist()


def test_pixel_training_is_capped_per_patient(record_of, monkeypatch):
    seen = {}
    real_fit = TunedClassifier.fit

    def spy(self, x, y, patients, samples):
        seen.update(zip(*np.unique(patients, return_counts=True), strict=True))
        return real_fit(self, x, y, patients, samples)

    monkeypatch.setattr(TunedClassifier, "fit", spy)
    records = [
        record_of(patient_spectra(seed, seed % 2, pixels), level="pixel")
        for seed, pixels in enumerate([30, 30, 30, 4, 30, 30, 30, 30])
    ]
    model = model_of(records, list("ABACDEFG"), level="pixel", pixels_per_patient=10)
    assert seen == {"A": 10, "B": 10, "C": 4, "D": 10, "E": 10, "F": 10, "G": 10}
    new = [record_of(patient_spectra(90 + seed, seed, 30), level="pixel") for seed in (0, 1)]
    assert (risks_of(Maldi(), model, new) > 0.5).tolist() == [False, True]


def centroids(record_of, seed, effect=1.0, first=0, extra=()):
    rng = np.random.default_rng(seed)
    axes = [np.r_[extra, PROTEOME.mz[first:] * rng.normal(1, 1e-4, 24 - first)] for _ in range(4)]
    heights = PROTEOME.height * rng.lognormal(effect * (seed % 2) * PROTEOME.effect, 0.3, (4, 24))
    return record_of(
        np.c_[np.full((4, len(extra)), 3000), heights[:, first:]], axes, spec_type="centroid"
    )


def test_centroid_cohorts_have_the_same_guards(record_of):
    records = [centroids(record_of, seed) for seed in range(12)]
    model = model_of(records)
    risks = risks_of(Maldi(), model, [centroids(record_of, seed) for seed in (20, 21)])
    assert (risks > 0.5).tolist() == [False, True]
    with_matrix_ions = [centroids(record_of, seed, extra=(900, 1500)) for seed in (20, 21)]
    assert risks_of(Maldi(), model, with_matrix_ions) == pytest.approx(risks, abs=0.01)
    two_peaks = record_of([[1, 1]], np.array([3000.0, 15000]), spec_type="centroid")
    assert "unlike" in model.assess(two_peaks).reason

    confounded = [centroids(record_of, seed, effect=0, first=6 * (seed % 2)) for seed in range(12)]
    frame = model_of(confounded).frame
    assert frame.features.mz == pytest.approx(PROTEOME.mz[6:], rel=1e-3)


def test_blank_cubes_cannot_make_a_model(record_of):
    with pytest.raises(CannotFitError, match="usable signal"):
        model_of([record_of(np.zeros((1, 3000)))] * 12)
