"""Sums of products, forms in each row and QR, against NumPy, on both sides of every change of method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tausurv.core.linalg import tall_qr
from tausurv.core.products import TILE, Products, add_products, add_row_products
from tausurv.models.by_row import row_products, row_variances


@pytest.mark.parametrize("p", [1, 24, 25, 70])
@pytest.mark.parametrize("n", [1, 33, TILE, 2 * TILE + 45])
def test_sums_of_products(p, n):
    draw = np.random.default_rng(0)
    x, weights = draw.normal(size=(n + 3, p)), draw.normal(size=(3, n))
    by_line, by_row = Products(p, 2), Products(p, 2)
    add_products(x.T.copy(), 3, n, weights, by_line.parts)
    add_row_products(x[3:], weights, by_row.parts)
    expected = np.vstack([x[3:].T * weights[0], weights[1:]]) @ x[3:]
    assert_allclose(by_line.sums(), expected, atol=1e-12)
    assert_allclose(by_row.sums(), expected, atol=1e-12)


def test_forms_in_each_row():
    draw = np.random.default_rng(1)
    x, root = np.tile(draw.normal(size=(7, 5)), (100, 1)), draw.normal(size=(5, 5))
    beta, centre = root[:2]
    products, variances = row_products(x, beta, None, centre), row_variances(x, root @ root.T, centre)
    assert_allclose(products, (x - centre) @ beta, rtol=1e-13)
    assert_allclose(variances, (((x - centre) @ root) ** 2).sum(axis=1), rtol=1e-12)
    assert len(set(products)) == 7


@pytest.mark.parametrize("n", [10, 30_001])
def test_qr_of_a_tall_matrix_of_low_rank(n):
    matrix = np.random.default_rng(2).normal(size=(n, 3))[:, [0, 1, 1, 2]]
    basis, root = tall_qr(matrix)
    assert_allclose(basis @ root, matrix, atol=1e-12)
    assert_allclose(basis.T @ basis, np.eye(4), atol=1e-13)
