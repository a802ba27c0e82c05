import gpu_thyro
from gpu_thyro.workflow import demo
from tests.studies import HERE, computed, predictions


def test_the_demo_runs_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_TRAINING", 10)
    monkeypatch.setattr(demo, "_VALIDATION", 2)
    outcome = gpu_thyro.demo(tmp_path, **HERE)
    assert "simulated" in outcome.report.read_text()
    assert predictions(tmp_path)["probability"].notna().sum() == 12
    assert not any(computed(gpu_thyro.demo(tmp_path, **HERE).out))
