import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from neurank.features._reviews.svm import fit_svm


def assert_agrees(vectors, rows, likes, model, tolerance):
    wanted = model.fit(vectors[rows], likes).decision_function(vectors)
    decide = fit_svm(vectors, rows[likes], rows[~likes])
    assert_allclose(decide(np.arange(len(wanted))), wanted, atol=tolerance)


@pytest.mark.parametrize("seed", range(8))
def test_on_few_rows_it_gives_scikit_learns_values_up_to_rounding(seed):
    random = np.random.default_rng(seed)
    dense = random.random((90, 100)) * (random.random((90, 100)) < 1 / np.arange(1, 101))
    dense[:5] = 0  # Reviews of stop words only.
    vectors = sparse.csr_array(normalize(dense).astype(np.float32))
    rows = random.permutation(90)[: 10 * seed + 2]
    likes = dense[rows, 1] > 0.2
    likes[:2] = True, False
    assert_agrees(vectors, rows, likes, LinearSVC(random_state=0), 1e-6)


@pytest.mark.parametrize("rows", [130, 400, 1500])
def test_on_many_rows_it_gives_scikit_learns_values_to_their_tolerance(rows):
    random = np.random.default_rng(rows)
    counts = random.poisson(4 / np.arange(1, 2001), (rows, 2000))
    vectors = sparse.csr_array(normalize(counts).astype(np.float32))
    likes = counts[:, 3] + random.normal(size=rows) > 0
    assert_agrees(vectors, np.arange(rows), likes, LinearSVC(random_state=0), 1e-4)


@pytest.mark.parametrize("shared", [0, 1, 10])
@pytest.mark.parametrize("liked", [0.02, 0.5])
def test_it_finds_the_optimum_for_many_noisy_dense_vectors_however_alike(shared, liked):
    random = np.random.default_rng(0)
    own = random.normal(size=(2000, 8))
    taste = own[:, 0] + random.normal(size=2000)
    vectors = normalize(own + shared).astype(np.float32)
    exact = LinearSVC(dual=True, tol=1e-8, random_state=0)
    assert_agrees(vectors, np.arange(2000), taste < np.quantile(taste, liked), exact, 2e-4)
