import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from symglm.design import threads
from symglm.design.block import Block, Layout
from symglm.design.coded import Coded, CodedMatrix
from symglm.design.dense import DenseMatrix
from symglm.design.memory import MemoryDesign, concatenate
from symglm.design.recombined import Basis, RecombinedMatrix
from symglm.design.sparse import SparseMatrix

N = 9000


def examples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 7)).round(2) * (rng.random((N, 7)) < 0.5)
    ones = np.column_stack([np.ones(N), X])
    first, second = rng.integers(0, 4, N).astype(np.int8), rng.integers(0, 100, N).astype(np.int8)
    parts = [Coded(first, 3), X.T[:2], Coded(second, 100, X[:, 2])]
    written = np.column_stack([np.ones(N), np.eye(4)[first, :3], X[:, :2], np.eye(100)[second] * X[:, 2:3]])
    recipe = rng.normal(size=(1, 8))
    return {
        "dense": (DenseMatrix(X, True), ones),
        "fortran": (DenseMatrix(np.asfortranarray(X), False), X),
        "strided": (DenseMatrix(X[::-1, ::2], False), X[::-1, ::2]),
        "integers": (DenseMatrix((X * 30).astype(np.int8), False), (X * 30).astype(np.int8).astype(float)),
        "sparse": (SparseMatrix(sparse.csr_array(X), True), ones),
        "coded": (CodedMatrix.of(parts, True), written),
        "only codes": (
            CodedMatrix.of([Coded(second, 99), Coded(first, 4), Coded(second, 200)], False),
            np.column_stack([np.eye(100)[second, :99], np.eye(4)[first], np.eye(200)[second]]),
        ),
        "recombined": (
            RecombinedMatrix(DenseMatrix(X, True), Basis(8, np.array([0, 2, 5]), np.array([1]), recipe)),
            np.column_stack([ones[:, 0], ones @ recipe[0], ones[:, 5]]),
        ),
    }


EXAMPLES = examples()


@pytest.mark.parametrize("rows", [slice(None), slice(100, 300), np.array([5, 3, 3, 8000])], ids=str)
@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_matrix_acts_like_the_array_it_stands_for(kind, rows):
    matrix, array = EXAMPLES[kind][0].take(rows), EXAMPLES[kind][1][rows]
    rng = np.random.default_rng(1)
    coef, values = rng.normal(size=(2, array.shape[1])), rng.normal(size=(2, len(array)))
    assert matrix.shape == array.shape
    assert_allclose(matrix.to_array(), array, atol=1e-12)
    assert_allclose(matrix.to_sparse().toarray(), array, atol=1e-12)
    assert_allclose(matrix.times(coef), coef @ array.T, atol=1e-10)
    assert_allclose(matrix.transposed_times(values), values @ array, atol=1e-8)
    for weights in (values[0], abs(values[0]), -abs(values[0]), np.full(len(array), -2.5)):
        gram = array.T * weights @ array
        assert_allclose(matrix.gram(weights), gram, atol=1e-7)
        assert_allclose(matrix.gram(weights, rough=True), gram, atol=1e-5 * abs(gram).max())
        assert_allclose(matrix.gram_diagonal(weights), gram.diagonal(), atol=1e-7)


@pytest.mark.parametrize("kind", ["dense", "sparse", "coded"])
def test_concatenating_blocks_restores_the_whole(kind):
    matrix, array = EXAMPLES[kind]
    whole = Block((matrix,), np.arange(N, dtype=float), range(N))
    joined = concatenate([whole.take(slice(1000)), whole.take(slice(1000, None))])
    assert_allclose(joined.matrices[0].to_array(), array)
    assert list(joined.rows) == list(joined.y) == list(range(N))


def test_rows_of_a_sparse_matrix_are_not_copied():
    matrix = EXAMPLES["sparse"][0]
    assert np.shares_memory(matrix.take(slice(100, 300)).X.T.data, matrix.X.data)


def test_sums_skip_rows_of_weight_zero_and_maps_do_not():
    n = 200_000
    weights = np.where(np.arange(n) < 80_000, 0, np.arange(n) % 2.0)
    block = Block((DenseMatrix(np.zeros((n, 1)), False),), np.ones(n), range(n), weights)
    design = MemoryDesign(block, Layout(("z",), (["x"],), (False,)))
    assert design.sum(lambda block: (len(block),)) == (60_000,)
    assert np.array_equal(np.concatenate(list(design.map(lambda block: block.rows))), np.arange(n))
    sample = design.sample(1000).whole
    assert sample.weights.all() and sample.rows.min() < 81_000 and sample.rows.max() > 199_000


@pytest.mark.parametrize("count", [1, 2, 5])
def test_threads_do_each_item_once_and_keep_the_order(count):
    done = []

    def work(item):
        done.append(item)
        return np.full(20_000 * (item % 7), 1.0).sum() + item

    with threads.limit(count):
        assert list(threads.in_order(work, range(100))) == [20_000 * (item % 7) + item for item in range(100)]
    assert sorted(done) == list(range(100))


def test_a_failure_cancels_the_work_that_is_left():
    done = []

    def work(item):
        done.append(item)
        return 1 / (item - 3)

    with threads.limit(2), pytest.raises(ZeroDivisionError):
        list(threads.in_order(work, range(1000)))
    assert len(done) < 20
