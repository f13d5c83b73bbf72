"""Exposed patients: the attacks against plain references, and their gates both ways."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import clingate
from benchmarks import exposure as benchmark
from clingate.cli.app import app
from clingate.io.formats import Frame
from clingate.tabular.synthetic import leaks
from clingate.tabular.synthetic import run as synthetic_run
from clingate.tabular.synthetic.cart import synthesize
from clingate.tabular.synthetic.data import SyntheticFiles, read_files
from clingate.tabular.synthetic.exposure import Exposure, _Bar
from clingate.tabular.synthetic.linkage import attacks_on

LIMIT = 0.005


@pytest.fixture(autouse=True)
def core_only(monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)


def labs(rows, seed):
    generator = np.random.default_rng(seed)
    values = 50 + 10 * (generator.normal(size=(rows, 1)) + generator.normal(size=(rows, 10)))
    table = pd.DataFrame(values.round(1)).add_prefix("lab")
    table["lab0"] = table["lab0"].mask(generator.random(rows) < 0.3)
    return table.assign(age=generator.integers(20, 90, rows) * 1.0, ward=generator.choice(list("abc"), rows))


def altered(rows):
    return leaks.with_columns_changed(rows, labs(500, 99), np.random.default_rng(0), columns=2)


def attack(train, holdout, *synthetic, **options):
    tables = Frame(train), None if holdout is None else Frame(holdout), Frame(pd.concat(synthetic))
    files = read_files(SyntheticFiles(*tables, **options), restricted=True)
    return Exposure(files.real, files.synthetic, 0)


def privacy(card):
    return {c.metric: c for c in card.cells if c.role == "candidate" and c.dimension == "privacy"}


def test_linkage_scores_are_the_bits_of_shared_values():
    generator = np.random.default_rng(0)
    real, made = (
        pd.DataFrame(generator.integers(20, size=(n, 6)).astype(str), dtype=object) for n in (600, 80)
    )
    matches = attacks_on([real, made], np.arange(680))["rare values"](np.arange(600), np.arange(600, 680))
    bits = real.apply(lambda column: -np.log2(column.map(column.value_counts(normalize=True)))).to_numpy()
    shared = (bits[:, None] * (real.to_numpy()[:, None] == made.to_numpy())).sum(axis=2)
    assert matches.bits == pytest.approx(shared.max(axis=1), abs=1e-3)


def test_the_nearest_row_is_scipys_and_never_the_patients_own():
    real = pd.DataFrame(np.random.default_rng(0).random((200, 4)))
    owners, rows = np.append(np.arange(200) // 2, -1), np.arange(200)
    expected = cdist(real, real, "seuclidean", V=real.var())
    expected[owners[:200, None] == owners[:200]] = np.inf
    assert (attacks_on([real, real[:1]], owners)["distance"](rows, rows).row == expected.argmin(axis=1)).all()


@pytest.mark.parametrize(("matches", "odds"), [(1, 0.01), (2, 1 / 3), (8, 2), (32, 50)])
def test_chance_counts_are_negative_binomial(matches, odds):
    levels = (0.025, 0.2, 0.975, 0.99)
    expected = stats.nbinom.ppf(levels, matches, 1 / (1 + odds))
    assert [_Bar({}, matches, odds).by_chance(level) for level in levels] == list(expected)


@pytest.mark.parametrize(("unseen", "made"), [(1000, 1000), (1000, 6000), (50, 1000), (0, 1000), (3000, 300)])
def test_sizes_neither_hide_a_leak_nor_invent_one(unseen, made):
    train, holdout, fresh = labs(1000, 0), labs(unseen, 1) if unseen else None, labs(made, 2)
    assert attack(train, holdout, fresh).exposed_rate().low == 0
    rate = attack(train, holdout, altered(train[:40]), fresh).exposed_rate()
    assert LIMIT < rate.low < 0.04 < rate.high
    assert rate.value == pytest.approx(0.04, abs=0.008)


@pytest.mark.parametrize("disguise", leaks.DISGUISES.values())
def test_each_disguise_is_seen_through_and_its_rows_are_listed(disguise):
    train = labs(800, 0)
    copies = disguise(train[:30], train, np.random.default_rng(0))
    exposure = attack(train, labs(800, 1), copies, copies, labs(800, 2))
    assert exposure.exposed_rate().value == pytest.approx(30 / 800, abs=0.005)
    assert set(range(60)) <= set(exposure.rows_to_remove())
    assert len(exposure.rows_to_remove()) < 66


def test_a_patient_with_several_rows_counts_once_and_is_no_match_for_themselves():
    def visits(seed):
        table = labs(300, seed).assign(mrn=[f"{seed}-{n}" for n in range(300)]).loc[np.arange(900) // 3]
        return table.assign(lab9=labs(900, seed + 10)["lab9"].to_numpy()).reset_index(drop=True)

    train = visits(0)
    exposure = attack(train, visits(1), altered(train[:90].drop(columns="mrn")), labs(900, 2), patient="mrn")
    rate = exposure.exposed_rate()
    assert (rate.n, rate.value) == (300, pytest.approx(0.1, abs=0.015))


def test_patients_who_were_entered_twice_hide_nothing():
    train = pd.concat([labs(800, 0), labs(800, 0)[100:105]])
    exposure = attack(train, labs(60, 1), altered(train[:40]), train[50:51], labs(800, 2))
    assert exposure.exposed_rate().low > LIMIT
    assert exposure.rows_to_remove()[40] == "verbatim"


def test_a_holdout_that_leaked_too_is_no_measure_of_chance():
    train, holdout = labs(800, 0), labs(800, 1)
    exposure = attack(train, holdout, altered(train[:60]), altered(holdout[:60]), labs(800, 2))
    assert "may have seen it" in exposure.exposed_rate().vacuous
    assert "of the holdout" in attack(train, holdout, holdout[:1], labs(800, 2)).verbatim_rate().vacuous


def test_a_synthesizer_that_reuses_real_values_can_pass():
    train, holdout = (labs(3000, seed).drop(columns="ward") for seed in (0, 1))
    train, holdout = (
        table + np.random.default_rng(0).random(table.shape) / 10 * table / 50 for table in (train, holdout)
    )
    exposure = attack(train, holdout, synthesize(train, 3000, 0, smoothing=0))
    assert (exposure.exposed_rate().high < LIMIT, exposure.verbatim_rate().value) == (True, 0)


def test_equal_rows_of_coarse_or_derived_columns_are_chance():
    def coarse(seed):
        codes = np.random.default_rng(seed).zipf(1.5, size=(1500, 2)).clip(max=60)
        return pd.DataFrame({f"c{n}": codes[:, n % 2] + 100 * n for n in range(8)})

    train, fresh = coarse(0), coarse(2)
    assert len(fresh.merge(train.drop_duplicates())) > 1000
    assert attack(train, coarse(1), fresh).verbatim_rate().value == 0


def test_replicated_uniques_are_those_of_pandas():
    train, synthetic, known = labs(300, 0), labs(300, 2), ["age", "ward"]
    both = train[known].drop_duplicates(keep=False).merge(synthetic[known].drop_duplicates(keep=False))
    assert (
        attack(train, None, synthetic, quasi=tuple(known)).replicated_unique_rate().value == len(both) / 300
    )


def test_one_verbatim_patient_blocks_and_removing_the_listed_rows_passes(tmp_path):
    train, holdout, listing = labs(500, 0), labs(500, 1), tmp_path / "exposed.csv"
    synthetic = pd.concat([labs(500, 2), train[7:8]], ignore_index=True)
    card = clingate.check_synthetic(train, holdout, synthetic, exposed=listing)
    cell = privacy(card)["verbatim_patient_rate"]
    assert (card.decisions[0].decision, cell.verdict, cell.value) == ("blocked", "fail", None)
    listed = pd.read_csv(listing).set_index("row")["found_by"]
    assert (listed[501], listing.stat().st_mode & 0o777) == ("verbatim", 0o600)

    card = clingate.check_synthetic(train, holdout, synthetic.drop(index=listed.index - 1))
    assert not card.blocked
    assert "Yes, but privacy was only screened" in card._repr_html_()
    assert privacy(card)["mia_tpr_at_1pct_fpr"].verdict == "no_harm_found"
    assert "would most likely have been seen" in privacy(card)["exposed_patient_rate"].note
    assert [cell.control for cell in card.cells if cell.system == "leaker"] == ["caught"]


def test_a_tiny_holdout_lets_no_leak_through():
    train = labs(1000, 0)
    card = clingate.check_synthetic(train, labs(50, 1), pd.concat([altered(train[:25]), labs(1000, 2)]))
    assert privacy(card)["exposed_patient_rate"].verdict == "fail"


def test_only_a_gate_that_allows_it_becomes_a_screen(tmp_path):
    rules, tables = tmp_path / "rules.yaml", [labs(150, seed) for seed in range(3)]
    for key, verdict in {"": "inconclusive", ", small_sample: screen": "no_harm_found"}.items():
        rules.write_text(f"version: 2\ngates: [{{metric: exposed_patient_rate, max: 0.005{key}}}]")
        card = clingate.check_synthetic(*tables, thresholds=rules)
        assert privacy(card)["exposed_patient_rate"].verdict == verdict
    rules.write_text("gates: [{metric: dcr_share, max: 0.55, small_sample: screen}]")
    with pytest.raises(clingate.InputError, match="needs `version: 2`"):
        clingate.check_synthetic(*tables, thresholds=rules)


def test_with_no_holdout_copies_block_and_nothing_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, fresh = (labs(400, seed).assign(died=np.arange(400) % 2) for seed in (0, 2))
    train.to_csv("train.csv", index=False)
    fresh.to_csv("fresh.csv", index=False)
    command = "check synthetic --train train.csv --synthetic fresh.csv --label died --quasi age --quasi ward"
    result = CliRunner().invoke(app, f"{command} -v")
    assert (result.exit_code, "synthetic: undecided" in result.output) == (1, True), result.output
    assert all(text in result.output for text in ("with no holdout", "replicated_unique_rate"))
    assert "Linking records ..." in result.stderr
    card = clingate.check_synthetic(train, synthetic=pd.concat([fresh, train[:2]]))
    assert card.decisions[0].decision == "blocked"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"exposed": "out/list.csv", "out": "out"}, "cannot be in the output folder"),
        ({"exposed": "train.csv"}, "would overwrite"),
        ({"exposed": "."}, "must name a file"),
        ({"exposed": "absent/list.csv"}, "cannot be written"),
        ({"quasi": "height"}, "has no column 'height'"),
        ({"quasi": "age", "exclude": "age"}, "no quasi-identifier"),
        ({"groups": "ward", "label": "ward"}, "needs `holdout`"),
    ],
)
def test_bad_options_get_one_message(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    labs(60, 0).to_csv("train.csv", index=False)
    with pytest.raises(clingate.InputError, match=cause):
        clingate.check_synthetic("train.csv", synthetic=labs(60, 2), **options)
    assert len(Path("train.csv").read_text().splitlines()) == 61


@pytest.mark.slow
def test_each_leak_of_the_benchmark_blocks():
    leaking = [row for row in benchmark.CATALOGUE if row.leak]
    assert [benchmark.decision(row, seed=0) for row in leaking] == ["blocked"] * len(leaking)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Attack is as good or worse")
def test_singling_out_and_linking_are_anonymeters_own():
    from anonymeter.evaluators import LinkabilityEvaluator, SinglingOutEvaluator

    from clingate.tabular.synthetic.anonymeter import _recoded, linkability, singling_out

    tables = labs(150, 0), labs(150, 1), pd.concat([labs(150, 0)[:50], labs(100, 2)], ignore_index=True)
    tables = tuple(table.astype({"ward": object}) for table in tables)
    train, holdout, synthetic = _recoded(tables, ranked=True)
    singled = SinglingOutEvaluator(train, synthetic, 1000, 6, holdout, 5000, seed=3).evaluate().risk()
    train, holdout, synthetic = _recoded(tables, ranked=False)
    halves = list(train.columns[::2]), list(train.columns[1::2])
    linked = LinkabilityEvaluator(train, synthetic, halves, 150, 10, holdout).evaluate(n_jobs=1).risk()
    for ours, theirs in ((singling_out(tables, 3), singled), (linkability(tables, 3), linked)):
        assert (ours.value, ours.low, ours.high) == pytest.approx((theirs.value, *theirs.ci))
    assert linkability(tables, 3, quasi=["ward"]).value >= linked.value
