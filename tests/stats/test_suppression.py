"""Complementary suppression, against trying every set of cells."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from clingate.stats.suppression import Tally, showable


def gives_small_count(sets, counts):
    totals = np.c_[sets, np.ones(len(counts))]
    chosen = np.array(list(product((0, 1), repeat=len(counts))))
    small = chosen[(chosen @ counts >= 1) & (chosen @ counts <= 10)].T
    return bool(np.isclose(totals @ np.linalg.pinv(totals) @ small, small).all(axis=0).any())


@pytest.mark.parametrize("seed", range(25))
def test_what_is_shown_gives_no_small_count_and_nothing_more_could_be(seed):
    generator = np.random.default_rng(seed)
    counts = generator.choice([2, 4, 6, 9, 15, 200], 10).astype(float)
    sets = np.hstack([np.eye(levels)[generator.integers(levels, size=10)] for levels in (2, 3, 5)])
    shown = showable([Tally(sparse.csr_array(sets), counts)], range(10))
    assert not gives_small_count(sets[:, shown], counts)
    assert all(gives_small_count(sets[:, [*shown, at]], counts) for at in range(10) if at not in shown)


def test_many_sites_crossed_with_a_group_hide_nothing_though_every_cell_is_small():
    site, group = np.divmod(np.arange(80 * 6), 6)
    sets = sparse.csr_array(np.c_[np.eye(80)[site], np.eye(6)[group]])
    counts = np.random.default_rng(0).integers(2, 9, len(site)).astype(float)
    assert len(showable([Tally(sets, counts)], range(86))) == 86
