"""What the default method learns, and what it must not learn from."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from scipy import ndimage, stats
from sklearn.linear_model import LogisticRegression

from gpu_thyro.cytology import CytologySettings
from gpu_thyro.cytology.colour_alone import colour_alone, colour_panels
from gpu_thyro.cytology.linear import fit_ridge
from gpu_thyro.cytology.modality import Cytology
from gpu_thyro.cytology.nuclei.cases import Case
from gpu_thyro.cytology.nuclei.features import FEATURES, NEEDS, SETS, Likeness
from gpu_thyro.cytology.nuclei.fitting import Prepared
from gpu_thyro.cytology.nuclei.learning import Candidate, Rows, choose_and_calibrate
from gpu_thyro.cytology.nuclei.object_filter import filtered
from gpu_thyro.cytology.nuclei.ruler import Ruler
from gpu_thyro.cytology.staining import colour_features
from gpu_thyro.cytology.tables import welch_tests
from gpu_thyro.learn.folds import Folds
from gpu_thyro.learn.plain_arrays import from_arrays, to_arrays
from gpu_thyro.learn.trainers import Backend
from gpu_thyro.modality.analyses import Training
from gpu_thyro.modality.panels import Caution
from gpu_thyro.stats.roc import auc
from tests.datasets import as_bytes, dataset_of
from tests.fields import drawn_field, extract_of, write_geojson, write_image

OUTCOMES, INNER = np.arange(12) % 2, Folds(3)


@pytest.fixture(scope="module")
def extract(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")

    def made(seed, is_marked=False, **look):
        """A field of 0.5 um pixels at a zoom of 1. Marks keep its nuclei and drop its red cells."""
        rgb, labels = drawn_field(seed, **look)
        tifffile.imwrite(folder / "labels.tif", labels)
        files, numbers = {"nuclei": folder / "labels.tif"}, np.unique(labels)[1:]
        if is_marked:
            centres = ndimage.center_of_mass(labels > 0, labels, numbers)
            marks = [
                (shapely.Point(x, y), "annotation", "keep" if number < 100 else "drop")
                for number, (y, x) in zip(numbers, centres, strict=True)
            ]
            files["marks"] = write_geojson(folder / "marks.geojson", *marks)
        return extract_of(write_image(folder / "a.bmp", rgb), 0.5 / look.get("zoom", 1), **files)

    return made


@pytest.fixture(scope="module")
def enlarged(extract):
    return [extract(seed, radius=6 + 1.5 * outcome) for seed, outcome in enumerate(OUTCOMES)]


@pytest.fixture(scope="module")
def bloody(extract):
    """Only the positive cases have red cells, and the first three cases are marked."""
    return [extract(seed, seed < 3 or seed == 5, red_cells=8 * (seed % 2)) for seed in range(12)]


def unscaled(extracts):
    return [own | {"pixel_size_um": np.array(np.nan)} for own in extracts]


def dataset(extracts, outcomes=OUTCOMES):
    return dataset_of([[own] for own in extracts], outcomes)


def fit(extracts, **settings):
    return Cytology().fit(CytologySettings(**settings), dataset(extracts), INNER, Backend())


@pytest.mark.parametrize("has_pixel_size", [True, False])
def test_enlargement_is_seen_with_a_pixel_size_or_one_camera(enlarged, has_pixel_size):
    fitted = fit(enlarged if has_pixel_size else unscaled(enlarged))
    assert fitted.model.reading.likeness == Likeness.OPTICS
    assert auc(OUTCOMES, fitted.inner_risks) == 1
    assert "single.Area.mean" in fitted.model.features(enlarged[:1])


def test_magnification_cannot_stand_in_for_the_diagnosis(extract):
    """The cases of each pair are the same nuclei, but the positive one is seen twice as large."""
    zoomed = [extract(seed // 2, zoom=2.0 + 2 * (seed % 2)) for seed in range(4)] * 3
    one_frame = [own | {"frame": zoomed[0]["frame"]} for own in unscaled(zoomed)]
    for extracts, likeness in (
        (zoomed, Likeness.UNIT),
        (unscaled(zoomed), Likeness.NOTHING),
        (one_frame, Likeness.NOTHING),
    ):
        model = fit(extracts).model
        assert model.reading.likeness == likeness
        assert (NEEDS[model.scorers[-1].classifier.standardiser.columns] <= likeness).all()
        small, large = (model.features([own]) for own in extracts[:2])
        means = [name for name in small if not name.endswith(("sd", "Anisokaryosis", "Disorder"))]
        assert [large[name] for name in means] == pytest.approx(
            [small[name] for name in means], rel=0.06
        )


def test_another_camera_is_scored_on_what_can_be_compared(enlarged, extract):
    known, by_camera = fit(enlarged).model, fit(unscaled(enlarged)).model
    benign, malignant = (extract(50, radius=radius, zoom=2.0) for radius in (6, 7.5))
    low, high = known.assess([benign]), known.assess([malignant])
    assert low.probability < 0.5 < high.probability
    assert "without texture" in low.reason
    assert "without sizes" in by_camera.assess([benign]).reason
    # An image of the training camera needs no pixel size, whether or not the model had one.
    assert known.assess(unscaled(enlarged[:1])) == known.assess(enlarged[:1])
    assert by_camera.assess(unscaled(enlarged[:1])) == by_camera.assess(enlarged[:1])


def test_one_stray_image_does_not_blind_the_rest(enlarged, extract):
    stray = extract(50, zoom=3.0) | {"frame": enlarged[0]["frame"]}
    ruler = Ruler.of(unscaled([*enlarged, stray]))
    found = [ruler.compare(own)[0] for own in unscaled([*enlarged, stray])]
    assert found == [Likeness.OPTICS] * 12 + [Likeness.NOTHING]


def test_the_filter_drops_red_cells_and_is_stored_in_the_model(bloody):
    model = fit(bloody).model
    stored = from_arrays(Cytology().model_type, to_arrays(model))
    assert bloody[7]["census"][0, 0] == 28
    assert filtered(bloody[7], stored.reading.object_filter)["census"][0, 0] == 20
    assert stored.assess([bloody[7]]) == model.assess([bloody[7]])


def reversed_marks(extract):
    return extract | {"verdicts": 1 - extract["verdicts"]}


def test_a_cases_own_marks_change_neither_its_risk_nor_its_inner_features(bloody):
    model = fit(bloody).model
    assert model.assess([reversed_marks(bloody[1])]) == model.assess([bloody[1]])

    changed = [reversed_marks(own) if place == 1 else own for place, own in enumerate(bloody)]
    before, after = (
        Prepared.of(CytologySettings(min_nuclei=1), dataset(own), INNER)
        for own in (bloody, changed)
    )
    assert as_bytes(before.reading.object_filter) != as_bytes(after.reading.object_filter)
    (fold,) = (fold for fold in before.folds if 1 in fold.held_out)
    for sample in before.samples[fold.held_out]:
        old, new = (own.cases[own.samples.tolist().index(sample)] for own in (before, after))
        np.testing.assert_array_equal(new.values, old.values)


def test_too_few_marks_teach_no_filter(bloody):
    assert fit([bloody[0], *bloody[6:], *bloody[7:]]).model.reading.object_filter is None


def test_an_inner_risk_comes_from_no_choice_that_its_case_took_part_in():
    """On noise, the best of 40 features looks good, and the honest risks must not."""
    rng, outcomes, patients = np.random.default_rng(0), np.arange(30) % 2, np.arange(30)
    noise = [
        Case(rng.random((1, len(FEATURES))), np.array([""]), np.ones(1), 0, 0) for _ in range(30)
    ]
    rows, folds = Rows.of(noise, outcomes, patients), Folds(3).deal(outcomes, patients)
    candidates = [Candidate(str(at), np.arange(len(FEATURES)) == at) for at in range(40)]
    scorer, risks = choose_and_calibrate(candidates, rows, folds)
    _, flattered = choose_and_calibrate([candidates[int(scorer.feature_set)]], rows, folds)
    assert auc(outcomes, risks) < 0.65 < auc(outcomes, flattered)


def test_the_inner_folds_choose_the_set_that_has_the_signal(enlarged):
    rng = np.random.default_rng(0)
    planted = [
        own | {"features": rng.normal(20 + 3 * outcome * SETS["texture"])[None]}
        for own, outcome in zip(enlarged, OUTCOMES, strict=True)
    ]
    assert fit(planted).model.scorers[-1].feature_set == "texture"
    assert fit(planted, classifiers=["forest"], trees=3).model.scorers[-1].kind == "forest"


def test_a_feature_of_few_patients_stays_out_of_the_model(enlarged):
    rare = FEATURES.index("cluster.Mean.sd")
    features = np.array([own["features"] for own in enlarged])
    features[:, 0, rare] = [77.125] + [np.nan] * 11
    model = fit(
        [own | {"features": row} for own, row in zip(enlarged, features, strict=True)]
    ).model
    assert all(rare not in scorer.classifier.standardiser.columns for scorer in model.scorers)


def test_a_slides_many_fields_are_sampled_by_their_nuclei():
    nuclei, values = np.tile([1, 9], 500), np.tile([[0.0], [1.0]], (500, len(FEATURES)))
    rows = Rows.of([Case(values, np.full(1000, ""), nuclei, 0, 0)], np.ones(1), np.ones(1))
    assert len(rows.x) <= 32
    assert rows.share @ rows.x[:, 0] == pytest.approx(0.9, abs=0.1)


def test_adequacy_counts_nuclei_and_follicular_groups(enlarged):
    model, case = fit(enlarged).model, enlarged[:1]
    assert replace(model, min_nuclei=21).assess(case).reason.startswith("too few cells: 20 nuclei")
    assert "groups of 10 nuclei or more, and 6" in replace(model, min_groups=6).assess(case).reason
    scant = model.assess([case[0] | {"is_whole_slide": True}])
    assert (scant.probability, scant.reason[:5]) == (model.assess(case).probability, "scant")


def test_magnifications_give_their_own_features(enlarged):
    records = [[own | {"power": "mid"}, own | {"power": "high"}] for own in enlarged]
    model = (
        Cytology().fit(CytologySettings(), dataset_of(records, OUTCOMES), INNER, Backend()).model
    )
    assert model.assess(records[0]).probability < 0.5 < model.assess(records[1]).probability
    assert "single.Area.mean" not in model.features(records[0][:1])
    assert model.assess(records[0][:1]).reason == "no usable high-power field"


def test_colour_does_not_tell_how_cellular_a_field_is():
    scant, full, tinted = (
        colour_features(drawn_field(0, **look)[0].reshape(-1, 3))
        for look in ({"radius": 3}, {"radius": 8}, {"radius": 3, "tint": (1, 0.8, 1)})
    )
    assert np.linalg.norm(full - scant) < np.linalg.norm(tinted - scant) / 2


def test_a_stain_batch_shows_as_colour_alone(extract):
    tinted = [extract(seed, tint=(1, 1, 1 - 0.04 * (seed % 2))) for seed in range(12)]
    data = dataset(tinted)
    analysis = colour_alone(Training(data, INNER.deal(data.outcomes, data.patients), None, 0))
    metrics = analysis.summarise({name: task() for name, task in analysis.tasks.items()})
    assert metrics["colour_alone"]["auc"]["estimate"] == 1
    as_good = {"auc_across_batches": metrics["colour_alone"]["auc"], "pairs_within": []}
    panels = colour_panels(metrics | {"cv": as_good})
    assert any(isinstance(panel, Caution) for panel in panels)


@pytest.mark.parametrize(("rows", "columns"), [(6, 130), (20, 21), (20, 20), (60, 5)])
def test_the_ridge_regression_is_scikit_learns(rows, columns):
    rng, outcomes = np.random.default_rng(0), np.arange(rows) % 2
    x = rng.normal(outcomes[:, None], size=(rows, columns))
    # Two cases have the same features.
    x[2] = x[0]
    peer = LogisticRegression(C=3 / columns, solver="newton-cholesky", tol=1e-12).fit(x, outcomes)
    found = fit_ridge(x, outcomes, np.ones(rows))
    np.testing.assert_allclose(found.slopes, peer.coef_[0], atol=1e-8)
    assert found.intercept == pytest.approx(peer.intercept_[0], abs=1e-8)


@pytest.mark.filterwarnings("ignore")
def test_welchs_test_is_scipys():
    rng = np.random.default_rng(0)
    first, second = (rng.normal(shift, 1 + shift, (7 + shift, 60)) for shift in (0, 2))
    first[rng.random(first.shape) < np.linspace(0, 1, 60)] = np.nan
    first[:, :3], second[:, :2] = 1, [1, 2]
    expected = stats.ttest_ind(first, second, equal_var=False, nan_policy="omit").pvalue
    np.testing.assert_allclose(welch_tests(first, second), expected, rtol=1e-10)
