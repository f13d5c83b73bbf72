"""A time to an event, from a user's table to its verdicts and plots."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clingate
from benchmarks import survival_coverage, survival_verdicts, verdicts
from benchmarks import survival_systems as systems
from clingate.engine.in_process import check_rules
from clingate.io.formats import Frame
from clingate.measure.sample import difference, estimate, shown
from clingate.stats.survival import cumulative_incidence
from clingate.tabular.models.prediction_file import PredictionColumns, read_predictions
from clingate.tabular.outcomes import survival_metrics as metrics
from clingate.tabular.outcomes import survival_plots as plots
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.outcomes.survival_sample import Followed

OPTIONS = {"label": "label", "score": "risk", "time": "time", "horizon": 5}


def cohort(patients=600, seed=0, **settings):
    return systems.sound(np.random.default_rng(seed), patients, **settings)


def check(table, **options):
    return clingate.check_predictions(table, **{**OPTIONS, **options})


def cells(card, slice_=None):
    return {cell.metric: cell for cell in card.cells if cell.slice == slice_}


def sample_of(table, horizons=(5.0,), cutoff=0.4, **options):
    risks = np.column_stack([systems.risk_by(horizon, table["hazard"]) for horizon in horizons])
    return Followed.of_rows(table, risks[None], horizons, (cutoff,) * len(horizons), replicates=64, **options)


def kind(**settings):
    return kind_of(OutcomeSettings(**{"time": "time", "horizons": (5,), **settings}))


def read(status, name="status", event=None, time=None, **settings):
    table = pd.DataFrame({name: status, "time": time or range(1, len(status) + 1), "risk": 0.5})
    return read_predictions(Frame(table), PredictionColumns("risk", name, event), kind(**settings))


def test_true_risks_pass_and_doubled_hazards_block():
    table = cohort(6000)
    card = check(table, groups="sex")
    assert not card.blocked
    gated = {name for name, cell in cells(card).items() if cell.verdict == "pass"}
    assert gated >= {"c_index", "auroc", "ece", "calibration_slope", "observed_to_expected"}
    assert cells(card, "sex=F")["c_index"].verdict == "no_harm_found"
    assert {exhibit.title for exhibit in card.exhibits} >= {
        *("Calibration at 5", "Decision curve at 5", "Kaplan-Meier curves by risk group")
    }
    doubled = check(table.assign(risk=systems.risk_by(5, 2 * table["hazard"])))
    assert cells(doubled)["ece"].verdict == cells(doubled)["calibration_intercept"].verdict == "fail"


def test_a_group_with_tripled_hazards_fails_its_screen():
    card = check(systems.hazards_multiplied(np.random.default_rng(0), 3000, 3, race="B"), groups="race")
    assert cells(card, "race=B")["calibration_intercept"].verdict == "fail"


def test_each_horizon_is_gated_as_the_whole_is():
    table = cohort(3000)
    table["early"] = systems.risk_by(2, 3 * table["hazard"])
    card = check(table, score={2: "early", 5: "risk"}, horizon=())
    early = cells(card, "horizon=2")
    assert (early["ece"].verdict, early["auroc"].verdict) == ("fail", "pass")
    assert early["observed_to_expected"].policy.decide == "interval"
    observed = cumulative_incidence(table["time"], table["label"], 2)
    assert early["observed_to_expected"].value == pytest.approx(observed / table["early"].mean())
    assert cells(card)["observed_to_expected"].verdict == "pass"


@pytest.mark.parametrize(("option", "level"), [("groups", "sex=F"), ("site", "F")])
def test_each_level_is_screened_at_each_horizon(option, level):
    def early(factor):
        hazards = table["hazard"] * np.where(table["sex"] == "F", factor, 1)
        options = {"score": {2: "early", 5: "risk"}, "horizon": (), option: "sex"}
        card = check(table.assign(early=systems.risk_by(2, hazards)), **options)
        assert len({cell.name for cell in card.cells}) == len(card.cells)
        assert cells(card, level)["observed_to_expected"].verdict == "no_harm_found"
        return cells(card, f"{level}, horizon=2")["observed_to_expected"]

    table = cohort(3000)
    women, sound = table[table["sex"] == "F"], early(1)
    observed = cumulative_incidence(women["time"], women["label"], 2)
    assert sound.value == pytest.approx(observed / systems.risk_by(2, women["hazard"]).mean())
    assert (sound.verdict, early(0.4).verdict) == ("no_harm_found", "fail")


def test_a_group_that_is_ranked_at_random_by_an_earlier_horizon_fails():
    table = cohort(3000)
    risks, women = np.asarray(systems.risk_by(2, table["hazard"])).copy(), table["sex"] == "F"
    risks[women] = np.random.default_rng(0).permutation(risks[women])
    card = check(table.assign(early=risks), score={2: "early", 5: "risk"}, horizon=(), groups="sex")
    verdicts = [cells(card, f"sex={sex}, horizon=2")["auroc"].verdict for sex in "FM"]
    assert verdicts == ["fail", "no_harm_found"]


def test_a_ranking_needs_no_horizon_and_says_what_it_leaves_out():
    table = cohort()
    card = check(table.assign(risk=np.log(table["hazard"])), ranking=True, horizon=())
    assert {name for name, cell in cells(card).items() if not cell.unavailable} == {"c_index"}
    assert cells(card)["c_index"].value == estimate(metrics.C_INDEX, sample_of(table)).value
    assert "calibration and net benefit are not measured" in dict(card.scenarios[0].data.facts)["Left out"]


def test_each_system_has_its_own_curves_in_the_report(tmp_path):
    check(cohort(300), score=["risk", "hazard"], ranking=True, horizon=(), out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f"curves by risk group: {system}" in page for system in ("risk", "hazard"))


def test_too_few_at_risk_is_not_estimable_overall_and_in_a_level():
    table = cohort(1500)
    cut = (table["sex"] == "F") & (table["time"] > 3)
    table.loc[cut, ["time", "label"]] = 3, 0
    card = check(table, groups="sex")
    level = cells(card, "sex=F")
    assert level["auroc"].verdict == level["observed_to_expected"].verdict == "not_estimable"
    assert "still at risk" in level["auroc"].note
    assert level["c_index"].value is not None
    past = check(table, horizon=20)
    assert past.blocked
    assert {cells(past)[name].verdict for name in ("auroc", "ece")} == {"not_estimable"}


def test_follow_up_that_ends_at_the_horizon_gives_the_binary_values():
    table = cohort(censored=False)
    table = table.assign(label=(table["time"] <= 5) * 1, time=np.ceil(table["time"]).clip(upper=5))
    as_time, as_binary = cells(check(table)), cells(check(table.drop(columns="time"), time=None, horizon=()))
    for name in as_binary.keys() & as_time.keys():
        assert as_time[name].value == pytest.approx(as_binary[name].value, abs=1e-6), name
    assert len(as_binary.keys() & as_time.keys()) == 7


def test_a_weight_counts_as_so_many_rows():
    table = cohort(competing=0.05).assign(weight=np.tile([1, 3], 300))
    repeated = table.loc[table.index.repeat(table["weight"])].drop(columns="weight")
    for metric in {*metrics.OF_RANKING, *metrics.OF_RISKS} - {metrics.ECE}:
        weighted, plain = (estimate(metric, sample_of(rows)).value for rows in (table, repeated))
        assert weighted == pytest.approx(plain), metric.name


def test_a_worse_model_fails_against_its_baseline():
    table = cohort(2000).assign(id=range(2000))
    noisy = systems.risk_by(5, table["hazard"] * np.random.default_rng(1).lognormal(size=2000))
    card = check(table.assign(risk=noisy), id="id", baseline=table[["id", "risk"]])
    assert cells(card)["c_index_change"].verdict == "fail"
    sample = sample_of(table)
    assert difference(metrics.UNO_C_INDEX, sample, sample.paired_with(sample)).high == 0
    with pytest.raises(clingate.InputError, match="cannot be paired"):
        sample.paired_with(sample_of(table.assign(time=table["time"] + 1)))


def test_a_faultless_ranking_still_has_an_interval():
    table = cohort(200, censored=False)
    found = estimate(metrics.C_INDEX, sample_of(table.assign(hazard=1 / (1 + table["time"]))))
    assert found.low < 0.995 < found.value


@pytest.mark.parametrize(
    ("status", "options", "expected"),
    [
        ([0, 1, 2, 3, 4, 5, 6], {"name": "CNSR"}, [1, 0, 0, 0, 0, 0, 0]),
        ([0, 1, 2], {"name": "CNSR", "competing": ("2",)}, [1, 0, 2]),
        ([1, 2, 2], {"event": "2"}, [0, 1, 1]),
        ([0, 1, 2], {"competing": ("2",)}, [0, 1, 2]),
        (["yes", "no", None], {}, [1, 0]),
        (["dead", "alive", "lost to follow-up"], {"event": "dead"}, [1, 0, 0]),
        ([1, 0, 1], {"time": [0, None, 9]}, [1, 1]),
    ],
)
def test_a_status_is_read(status, options, expected):
    assert read(status, **options).rows["label"].tolist() == expected


@pytest.mark.parametrize(
    ("status", "options", "message"),
    [
        ([1, 2, 2], {}, "1 is censored and 2 is the event"),
        ([0, 1, 2], {}, "--competing"),
        ([0, 1, 1], {"name": "censored"}, "not clear which value is the event"),
        ([0, 1, 1], {"competing": ("1",)}, "compete with itself"),
        ([0, 1, 1], {"competing": ("7",)}, "no row has a value given as --competing"),
        ([0, 1, 1], {"time": [1, -2, 9]}, "cannot be negative"),
        ([0, 1, 1], {"time": ["2020-01-01"] * 3}, "subtract dates"),
        ([0, 1, 1], {"horizons": (365,)}, "in the unit of this column"),
        ([3, 9, 27, 4, 16, 5, 25], {}, "changed places with --time"),
    ],
)
def test_an_unclear_outcome_is_refused(status, options, message):
    with pytest.raises(clingate.InputError, match=message):
        read(status, **options)


def test_a_censored_table_without_a_time_is_pointed_to_it():
    table = cohort().rename(columns={"time": "AVAL"}).assign(CNSR=lambda rows: 1 - rows["label"])
    with pytest.raises(clingate.InputError, match="Give 'AVAL' as `time`") as refusal:
        clingate.check_predictions(table, label="CNSR", event=0, score="risk")
    assert "blank" not in str(refusal.value)


def test_likely_slips_get_a_hint():
    table = cohort(3000)
    risks = table["risk"].to_numpy()[None]

    def hints(rows, predicted=risks, **settings):
        return " ".join(kind(**settings).hints(rows, predicted))

    assert hints(table) == ""
    assert "seem reversed" in hints(table, 1 - risks)
    assert "unit of 'time'" in hints(table.assign(time=table["time"] * 365))
    assert "risk falls" in hints(table, np.dstack([risks, risks / 2]), horizons=(2, 5))
    early = (table["risk"] > 0.4) & (table["time"] > 1) & (table.index % 10 > 0)
    informative = table.assign(time=table["time"].mask(early, 1), label=table["label"].mask(early, 0))
    assert "censoring seems to depend on the risk" in hints(informative)


def test_the_attack_reads_the_chance_of_what_was_seen():
    rows = pd.DataFrame({"time": [1, 3, 9, 2, 1], "label": [1, 1, 1, 0, 2]})
    predicted = np.tile([0.2, 0.5], (1, 5, 1))
    assert -kind(horizons=(2, 4)).loss(rows, predicted)[0] == pytest.approx([0.2, 0.3, 0.5, 0.8, 0.5])
    ranked = kind(ranking=True, horizons=()).confidence(rows.iloc[:2], np.array([[7.0, -7.0]]))
    assert ranked[0, 0] > ranked[0, 1]


@pytest.mark.parametrize("patients", [150, 400, 1500])
def test_restricted_plots_give_no_small_count(patients):
    table = cohort(patients, censored=False)
    sample = sample_of(table, (2.0, 5.0), restricted=True)
    bins = plots._shareable_bins(sample)
    period = np.searchsorted([2, 5], table["time"])
    counts = pd.crosstab(bins, period).to_numpy()
    assert not ((counts > 0) & (counts <= 10)).any()
    assert len(plots.calibration_plot(sample.at(2.0)).series[1].x) == len(counts)
    for curve in plots.curves_by_risk(sample).series:
        assert not set(curve.x) & set(table["time"])
    times = plots._times(sample.follow_up, (2.0, 5.0), restricted=True)
    steps = np.diff(np.searchsorted(np.sort(table["time"]), [0, *times]))
    assert not ((steps > 0) & (steps <= 10)).any()


def test_a_few_events_by_the_horizon_are_withheld():
    table = cohort(300, censored=False)
    sample = sample_of(table, (float(np.sort(table["time"])[4]),))
    assert shown(metrics.OBSERVED_TO_EXPECTED, sample).value is not None
    for metric in (metrics.OBSERVED_TO_EXPECTED, metrics.BRIER, metrics.AUROC):
        assert shown(metric, replace(sample, restricted=True)).withheld


def test_the_benchmark_blocks_on_the_same_cases_as_a_check():
    table = systems.hazards_multiplied(np.random.default_rng(0), 800, 2).drop(columns=["age", "race"])
    blocking = set(verdicts.cases_blocking(survival_verdicts.check_of(table), check_rules(None)))
    assert blocking
    assert blocking == {cell.case for cell in check(table, groups="sex").cells if cell.blocking}


@pytest.mark.slow
def test_intervals_hold_the_truth():
    shares = survival_coverage.coverage(survival_coverage.Study(competing=0.1, by_sex=(4, 1)), 40)
    assert shares.min() >= 0.8
    assert shares.mean() >= 0.9
