"""Tables of sums against `math.fsum`, and codes against a dictionary."""

import math

import numpy as np
import pytest


def exact_table(size, cells, terms):
    grouped = {}
    for cell, row in zip(cells.tolist(), terms.tolist(), strict=True):
        grouped.setdefault(cell, []).append(row)
    table = np.zeros((size, terms.shape[1]))
    for cell, rows in grouped.items():
        table[cell] = [math.fsum(column) for column in zip(*rows, strict=True)]
    return table


def draw(size, rows=20_003):
    """Each cell's losses have a size of their own, so that a small cell's sum cannot hide behind a large one's."""
    random = np.random.default_rng(size)
    cells = random.integers(size, size=rows)
    losses = random.exponential(size=rows) * 10.0 ** (-7 * (cells % 5))
    losses[random.random(rows) < 0.1] = np.nan
    return cells, losses, random.normal(size=rows)


@pytest.mark.parametrize("fields", [2, 4, 3, 10])
@pytest.mark.parametrize("size", [1, 2, 37, 50_000])
def test_moments_are_correctly_rounded_however_the_rows_are_batched(backend, size, fields):
    cells, losses, w = draw(size)
    weighted, kept, one = fields in (3, 10), ~np.isnan(losses), np.ones(len(cells))
    u = w * losses if weighted else losses
    with_weights = [one, w, u, w * w, w * u, u * u, w * w * w, w * w * u, w * u * u, u * u * u]
    terms = np.column_stack(with_weights if weighted else [one, u, u * u, u * u * u])
    expected = exact_table(size, cells[kept], terms[kept, :fields])
    for cuts in ([], [1, 1, 17, 9000]):
        table = np.zeros((size, 2, fields))
        for rows in np.split(np.arange(len(cells)), cuts):
            part = np.zeros_like(table)
            backend.add_moments(part, cells[rows], losses[rows], w[rows] if weighted else None)
            backend.add_tables(table, np.arange(size), part)
        assert np.array_equal(table.sum(axis=1), expected)


@pytest.mark.parametrize("size", [1, 37, 50_000])
def test_terms_that_cancel_and_tables_that_collapse(backend, size):
    cells, losses, w = draw(size)
    terms, kept = np.column_stack([w, 1e6 * np.sign(w) + w]), ~np.isnan(losses)
    counted = np.column_stack([np.ones(len(w)), terms])[kept]
    table, coarse = np.zeros((size, 2, 3)), np.zeros((3, 2, 3))
    backend.add_terms(table, cells, losses, terms)
    assert np.array_equal(table.sum(axis=1), exact_table(size, cells[kept], counted))
    backend.add_tables(coarse, np.arange(size) % 3, table)
    assert np.array_equal(coarse.sum(axis=1), exact_table(3, cells[kept] % 3, counted))


@pytest.mark.parametrize("size", [2, 5])
def test_an_infinite_loss_stays_in_its_cell_unless_it_has_no_weight(backend, size):
    table = np.zeros((size, 2, 3))
    losses = np.array([math.inf, 1e308, math.inf, 2.0])
    backend.add_moments(table, np.array([0, 1, 1, 0]), losses, np.array([1.0, 1.0, 0.0, 3.0]))
    assert table[:2, 0].tolist() == [[2, 4, math.inf], [2, 1, 1e308]]
    assert table[1, 1].tolist() == [0, 0, 0]


@pytest.mark.parametrize("rows", [5, 20_003])
def test_a_pair_of_models_row_by_row(backend, rows):
    ours, theirs = np.random.default_rng(rows).exponential(size=(2, rows))
    ours[:3], theirs[:3] = [math.nan, math.inf, 0.0], [math.nan, 1.0, 0.0]
    differences, gaps, swings = backend.pair(ours, theirs, 1 / 3)
    assert np.array_equal(differences, ours - theirs, equal_nan=True)
    assert np.array_equal(gaps, np.abs(ours - theirs), equal_nan=True)
    assert np.isnan(swings[:3]).all()
    mean = (ours + theirs)[3:] / 2
    assert swings[3:] == pytest.approx(gaps[3:] / (mean + mean**2 / 2) / 3, rel=1e-14, abs=0)


@pytest.mark.parametrize("distinct", [1, 3, 30_000])
@pytest.mark.parametrize("dtype", ["i8", "u2", "f4", "f8", "M8[s]", "U7", "S5", "U16"])
def test_factorize(backend, dtype, distinct):
    items = np.random.default_rng(0).integers(distinct, size=40_001).astype(dtype)[::-1]
    numbers = {}
    expected = [numbers.setdefault(item, len(numbers)) for item in items.tolist()]
    codes, levels = backend.factorize(items)
    assert (codes.tolist(), levels.tolist()) == (expected, list(numbers))
    assert [len(array) for array in backend.factorize(items[:0])] == [0, 0]


def test_factorize_has_one_nan_and_one_zero(backend):
    assert backend.factorize(np.array([np.nan, 0.0, -np.nan, -0.0, 1.0]))[0].tolist() == [0, 1, 0, 1, 2]


def test_codes(backend):
    outer, seen = np.array([200, 0, 1, 2], np.uint8), np.zeros(4, bool)
    assert backend.combine(outer, 3, np.array([2, -100, np.nan, 3])).tolist() == [602, 0, 3, 6]
    assert backend.combine(None, 300, outer).tolist() == [200, 0, 1, 2]
    assert backend.extremes(np.array([2**64 - 1, 7], np.uint64)) == (7, 2**64 - 1)
    backend.mark(outer[1:3], seen)
    assert seen.tolist() == [True, True, False, False]


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_codes_combine_and_strays_count_as_zero(backend, dtype):
    outer, inner = np.arange(20_003) * 200_000, np.resize(np.array([0, 2, -100, 1, 3], dtype), 20_003)
    expected = np.resize([0, 2, 0, 1, 0], 20_003)
    assert np.array_equal(backend.combine(None, 3, inner), expected)
    assert np.array_equal(backend.combine(outer, 3, inner), outer * 3 + expected)
