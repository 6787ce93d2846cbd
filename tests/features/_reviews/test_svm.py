import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from neurank.features._reviews.svm import fit_sparse_svm


@pytest.mark.parametrize("seed", range(8))
def test_it_gives_scikit_learns_values_up_to_rounding(seed):
    random = np.random.default_rng(seed)
    dense = random.random((90, 100)) * (random.random((90, 100)) < 1 / np.arange(1, 101))
    dense[:5] = 0  # Reviews of stop words only.
    vectors, rows = sparse.csr_array(normalize(dense)), random.permutation(90)[: 10 * seed + 2]
    likes = dense[rows, 1] > 0.2
    likes[:2] = True, False
    model = LinearSVC(random_state=0).fit(vectors[rows], likes)
    decide = fit_sparse_svm(vectors, rows[likes], rows[~likes])
    assert_allclose(decide(np.arange(90)), model.decision_function(vectors), atol=1e-9)
