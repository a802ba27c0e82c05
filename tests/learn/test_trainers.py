import numpy as np
import pytest
from sklearn.svm import SVC

from gpu_thyro.learn.trainers import ForestCandidate, SvmCandidate, cuml_disagreement
from gpu_thyro.stats.roc import auc

RNG = np.random.default_rng(0)
OUTCOMES = np.arange(200) % 2
X, NEW = RNG.normal(0.7 * OUTCOMES[:, None], size=(2, 200, 6))
WEIGHTS = RNG.uniform(0.5, 2, 200)


@pytest.mark.parametrize("outcomes", [OUTCOMES, 1 - OUTCOMES])
def test_a_stored_svm_scores_as_scikit_learn_does(outcomes):
    stored = SvmCandidate(cost=3, gamma=0.2).train(X, outcomes, WEIGHTS, "sklearn")
    peer = SVC(C=3, gamma=0.2, tol=1e-8).fit(X, outcomes, sample_weight=WEIGHTS)
    # libsvm's default stopping tolerance is 1e-3.
    np.testing.assert_allclose(stored.score(NEW), peer.decision_function(NEW), atol=2e-3)
    assert stored.score(NEW[7:8]) == stored.score(NEW)[7]


@pytest.mark.parametrize("rows", [2, 25, 200])
@pytest.mark.parametrize(("cost", "gamma"), [(0.1, 0.001), (1, 0.11), (1000, 2)])
def test_libsvm_called_directly_gives_the_public_classifiers_fit(rows, cost, gamma, capfd):
    table = np.asfortranarray(X[:rows]), OUTCOMES[:rows], WEIGHTS[:rows]
    stored, peer = SvmCandidate(cost, gamma).train(*table, "sklearn"), SVC(C=cost, gamma=gamma)
    np.testing.assert_array_equal(stored.support_vectors, peer.fit(*table).support_vectors_)
    np.testing.assert_array_equal(stored.dual_coefficients, peer.dual_coef_[0])
    assert stored.intercept == peer.intercept_[0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("candidate", [SvmCandidate(1, 0.1), ForestCandidate(trees=10)])
def test_cumls_models_are_converted(host_card, candidate):
    scores = [candidate.train(X, OUTCOMES, WEIGHTS, own).score(NEW) for own in ("cuml", "sklearn")]
    np.testing.assert_allclose(*scores, atol=1e-12)
    assert host_card.launched == ["cuml"]


@pytest.mark.gpu
def test_cuml_agrees_with_scikit_learn():
    pytest.importorskip("cuml")
    assert cuml_disagreement() < 2e-2
    on_gpu, on_cpu = (
        auc(OUTCOMES, ForestCandidate().train(X, OUTCOMES, WEIGHTS, trainer).score(NEW))
        for trainer in ("cuml", "sklearn")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.03)
