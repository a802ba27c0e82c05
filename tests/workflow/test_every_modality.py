"""The contract that every modality keeps, tested on its own simulator through the demo."""

import json
import re
import shutil
import tomllib
from importlib import import_module
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import gpu_thyro
from gpu_thyro.compute.device import Device
from gpu_thyro.learn.dataset import Records
from gpu_thyro.learn.fold_plan import LOCKED
from gpu_thyro.learn.plain_arrays import from_arrays
from gpu_thyro.workflow import demo
from gpu_thyro.workflow import pipeline as run_module
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.plan import make_plan
from gpu_thyro.workflow.stages.validate import learner_for
from tests.datasets import as_bytes
from tests.fields import drawn_field, write_image
from tests.studies import (
    HERE,
    HERE_ON_CUDA,
    ROOT,
    TWO_WORKERS,
    command,
    computed,
    files_of,
    imported_by,
    results_of,
    stages_of,
    table,
)
from tests.toy import Toy
from tests.toy.registration import register

# Settings that keep a modality's runs short.
QUICK = {
    "maldi": "gammas = [0.01]",
    "clinical": "bootstraps = 20",
}
# Tests are parametrised before any fixture has registered the toy.
EVERY = MODALITIES | {Toy.name: Toy(), demo.MUTATION: MODALITIES[demo.MUTATION]}
each_modality = pytest.mark.parametrize("name", EVERY)


@pytest.fixture(scope="module", autouse=True)
def registered():
    """The toy shows that a new modality needs nothing but its place in the list."""
    with pytest.MonkeyPatch.context() as patch:
        register(patch)
        yield


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory, registered):
    """The demo on a smaller cohort, with each modality's learner and training samples."""
    simulate, validate_all, training = demo.simulate_study, run_module.validate_all, {}

    def smaller(folder, *_):
        study = simulate(folder, training=8, validation=2)
        text = study.read_text().replace("folds = 5", "repeats = 1")
        for name, setting in QUICK.items():
            text = text.replace(f"[{name}]", f"[{name}]\n{setting}")
        # Among so few, a rare level would be unseen in training, and get no call.
        study.write_text(re.sub("predictors = .*", 'predictors = ["tsh", "calcitonin"]', text))
        # So would a value far beyond the few that the model has seen.
        edit_sheet(study, lambda sheet: sheet.assign(tsh=sheet["tsh"].clip(upper=2)))

    def spy(runner, plan, folds, extracts):
        for extracted in extracts:
            part, data = extracted.part, extracted.data
            rows = folds.among(data.names)[LOCKED].training
            training[part.modality.name] = learner_for(runner, plan, part), data.take(rows)
        return validate_all(runner, plan, folds, extracts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "simulate_study", smaller)
        patch.setattr(run_module, "validate_all", spy)
        return gpu_thyro.demo(tmp_path_factory.mktemp("demo"), **HERE).out, training


@pytest.fixture
def out(demo_run):
    return demo_run[0]


@pytest.fixture
def study(out, tmp_path):
    """A copy of the simulated cohort."""
    return shutil.copytree(out / "simulated", tmp_path / "cohort") / "simulated.toml"


def edit_sheet(study, change):
    change(pd.read_csv(study.with_name("cohort.csv"))).to_csv(
        study.with_name("cohort.csv"), index=False
    )


def risks(out, name):
    return table(out / name / "predictions.csv")["probability"]


def has_files(modality):
    _settings, extracts, _model = get_args(type(modality).__orig_bases__[0])
    return extracts is Records


@each_modality
def test_it_writes_the_common_outputs(out, name):
    assert risks(out, name).between(0, 1).sum() == 10
    assert next(iter(pd.read_csv(out / name / "features.csv"))) == "sample"
    metrics = json.loads((out / name / "metrics.json").read_text())
    assert (metrics["positive"], metrics["cv"]["n"], metrics["validation"]["n"]) == (
        "malignant",
        8,
        2,
    )
    assert f">{MODALITIES[name].title}</h2>" in (out / "report.html").read_text()


@pytest.mark.print_copies
@pytest.mark.slow
def test_the_demo_resumes_and_says_that_it_is_simulated(out):
    assert "simulated" in gpu_thyro.demo(out, **HERE).report.read_text()
    assert not any(computed(out))


@each_modality
def test_its_fit_repeats_itself_and_its_model_is_plain_arrays(demo_run, name):
    (learner, training), modality = demo_run[1][name], MODALITIES[name]
    model = learner.fit(training).model
    stored = from_arrays(modality.model_type, np.load(demo_run[0] / f"model/{name}.npz"))
    assert as_bytes(stored) == as_bytes(model)
    unseen = training.blinded()
    assert modality.predict(stored, unseen).equals(modality.predict(model, unseen))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_predict_repeats_the_runs_risks_in_any_batch(out, study, tmp_path, monkeypatch):
    edit_sheet(study, lambda sheet: sheet.iloc[[9, 2]].drop(columns=["label", "split"]))
    new = gpu_thyro.predict(out / "model", study, tmp_path / "new", **HERE).out
    for name in (*EVERY, "fusion"):
        assert risks(new, name)["simulated-010"] == risks(out, name)["simulated-010"]

    page = (new / "nodules/simulated-010.html").read_text()
    assert set(re.findall(r"simulated-\d+", page)) == {"simulated-010"}
    for modality in EVERY.values():
        evidence = page.split(f"<h3>{modality.title} ")[1].split("</section>")[0]
        assert "<tr><td>" in evidence
        assert ("<img" in evidence) == (modality.name in ("maldi", "cytology"))

    monkeypatch.chdir(study.parent)
    frame = pd.read_csv("cohort.csv").assign(mirna_file="plates/plate02.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
        scratch.mkdir()
        scored = gpu_thyro.load_model(out / "model").predict(frame[:1], device="cpu", workers=1)
    assert scored["probability"].item() == pytest.approx(risks(new, "fusion")["simulated-010"])
    assert not any(scratch.iterdir())


def test_a_report_without_labels_gives_each_tests_calls_and_no_empty_figures(out, study, tmp_path):
    edit_sheet(study, lambda sheet: sheet[9:].drop(columns=["label", "split"]))
    text = gpu_thyro.predict(out / "model", study, tmp_path / "new", **HERE).report.read_text()
    for name in (*EVERY, "fusion"):
        call = table(tmp_path / f"new/{name}/predictions.csv")["call"].item()
        opening = text.split(f'<h2 id="{name}">')[1].split("</div>")[0]
        assert f"It scored 1 new nodule: 1 {call}." in opening.replace("called ", "")
    assert "Each leaf counts" not in text
    assert ">undefined<" not in text


def test_init_finds_what_a_sheet_can_show_and_predict_needs_only_the_cohort(out, study, tmp_path):
    guessed = tomllib.loads(gpu_thyro.init(study.with_name("cohort.csv")).read_text())
    assert guessed.keys() - {"cohort", "validation"} == {*MODALITIES, "custom"}
    assert (
        gpu_thyro.check(study.with_name("study.toml")).summary[0] == "10 samples from 10 patients."
    )
    edit_sheet(study, lambda sheet: sheet[9:].drop(columns="fields"))
    study.write_text('[cohort]\nsheet = "cohort.csv"')
    outcome = gpu_thyro.predict(out / "model", study, tmp_path / "new", **HERE)
    unused = re.findall(r"\[(\w+)\] is not used", " ".join(outcome.warnings))
    assert unused == ["cytology", "mirna"]
    assert list(outcome.metrics) == ["fusion", *(name for name in EVERY if name not in unused)]


def test_check_imports_no_heavy_library(study):
    heavy = {"ray", "numba", "sklearn", "matplotlib", "scipy.stats", "scipy.optimize", "skimage"}
    program = (
        "import gpu_thyro, pytest, tests.toy.registration\n"
        "tests.toy.registration.register(pytest.MonkeyPatch())\n"
        f"gpu_thyro.check({str(study)!r})"
    )
    assert not imported_by(program) & heavy


@each_modality
def test_every_public_name_exists(name):
    package = import_module(type(MODALITIES[name]).__module__.rpartition(".")[0])
    assert all(getattr(package, public) for public in package.__all__)


@pytest.mark.slow
def test_ray_changes_no_result(out, study, tmp_path):
    flags = "--out", tmp_path / "ray", "--ray", "local", "--device", "cpu", "--workers", 2
    result = command("run", study, *flags, module="tests.toy", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert results_of(tmp_path / "ray").items() <= results_of(out).items()


def test_neither_row_order_nor_workers_nor_the_validation_split_reaches_a_model(
    out, study, tmp_path
):
    edit_sheet(
        study,
        lambda sheet: sheet.drop(index=9).assign(label=sheet["label"].where(sheet.index < 8))[::-1],
    )
    other = gpu_thyro.run(study, tmp_path / "other", **TWO_WORKERS).out
    for name in (*EVERY, "fusion"):
        assert files_of(other)[f"model/{name}.npz"] == files_of(out)[f"model/{name}.npz"]
        assert risks(other, name).sort_index().equals(risks(out, name)[:9])


def test_a_fold_is_fitted_on_exactly_the_other_patients(out, study, tmp_path):
    """Locking a model without one fold's patients must give that fold's risks."""
    held = table(out / "folds.csv").query("fold == 1").index
    edit_sheet(
        study,
        lambda sheet: sheet.assign(split=sheet["split"].mask(sheet["sample"].isin(held), "test")),
    )
    # With two patients left in a class there is no outer validation, but a model can be fitted.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpu_thyro.workflow.stages.plan.values.MIN_PATIENTS_PER_CLASS", 2)
        other = gpu_thyro.run(study, tmp_path / "other", **HERE).out
    for name in (*EVERY, "fusion"):
        assert risks(other, name)[held].equals(risks(out, name)[held])


@pytest.mark.parametrize("name", [name for name in EVERY if has_files(EVERY[name])])
def test_a_samples_damaged_files_cost_only_that_sample(out, study, tmp_path, name):
    edit_sheet(study, lambda sheet: sheet[8:])
    (part,) = (part for part in make_plan(study, "extract").parts if part.modality.name == name)
    for source in part.inputs.sources:
        if source.sample == "simulated-009":
            source.measurement.write_bytes(source.measurement.read_bytes()[:-500])
    outcome = gpu_thyro.predict(out / "model", study, tmp_path / "new", **HERE)
    assert {(lost.sample, lost.modality) for lost in outcome.failed} == {("simulated-009", name)}
    for other in EVERY:
        assert risks(outcome.out, other).isna().tolist() == [other == name, False]


@pytest.mark.parametrize(
    "gpu", ["shuffled", pytest.param("card", marks=pytest.mark.gpu)], indirect=True
)
def test_cuda_gives_the_cpus_risks(out, study, tmp_path, gpu):
    edit_sheet(study, lambda sheet: sheet[9:])
    # The host takes long over the network, so the case gets one small field that is full of nuclei.
    shutil.rmtree(fields := study.parent / "fields/simulated-010")
    write_image(fields / "small.png", drawn_field(0, radius=8, size=(136, 114), zoom=1.5)[0])
    on_cpu = gpu_thyro.predict(out / "model", study, tmp_path / "cpu", **HERE).out
    new = gpu_thyro.predict(out / "model", study, tmp_path / "new", **HERE_ON_CUDA).out
    assert {stage["device"] for stage in stages_of(new)} == {"cuda"}
    # Its sums round differently on each device, which can move a pixel of an outline.
    assert risks(new, "cytology").item() == pytest.approx(
        risks(on_cpu, "cytology").item(), abs=0.01
    )
    for name in EVERY.keys() - {"cytology"}:
        assert risks(new, name).equals(risks(out, name)[9:])


@pytest.mark.parametrize("name", [name for name in EVERY if EVERY[name].cuda_libraries])
def test_its_self_test_passes(name, gpu):
    assert MODALITIES[name].self_test(Device("cpu", 1)) < 1e-5
    assert MODALITIES[name].self_test(Device("cuda", 1)) == 0


def test_a_modality_without_its_cuda_library_runs_on_the_cpu(
    study, tmp_path, host_card, monkeypatch
):
    monkeypatch.setattr("gpu_thyro.engine.placement.find_spec", lambda name: None)
    monkeypatch.setattr("gpu_thyro.compute.pace.Workload.is_faster_on_gpu", lambda *_, **__: True)
    edit_sheet(study, lambda sheet: sheet[:1])
    outcome = gpu_thyro.extract(study, tmp_path / "out", **HERE | {"device": "auto"})
    assert "runs on the CPU" in outcome.warnings[-1]
    with pytest.raises(gpu_thyro.InputError, match="needs cupy"):
        gpu_thyro.extract(study, tmp_path / "out", **HERE_ON_CUDA)
