"""LiRA and RMIA against plain versions of their formulas, and on models that do and do not leak."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score, roc_curve

import clingate
from clingate.measure.predictions import Predictions
from clingate.privacy.membership import Shadows, confidence, lira, loss_attack, random_halves, rmia
from clingate.privacy.metrics import attack_roc, exposure_table, mia_tpr
from clingate.tabular.prediction.run import shadow_run, shadows_of
from clingate.tabular.risk_run import by_id


def invented(patients, models, lift):
    """A target and its shadows, each surer by `lift` of the patients that it was trained on."""
    generator = np.random.default_rng(1)
    included = np.vstack([generator.random(patients) < 0.5, random_halves(patients, models, 0)])
    sure = generator.normal(0, 2, patients) + lift * included + generator.normal(0, 0.5, included.shape)
    return included[0], sure[:1], Shadows(included[1:], sure[1:])


def attack_with(exposed, others=2000, *, restricted=True):
    """Of 500 members, `exposed` score above all the others and the rest below them."""
    scores = np.r_[np.full(exposed, 9.0), np.full(500 - exposed, -9.0), np.linspace(0, 1, others)]
    return Predictions.of(np.arange(500 + others) < 500, scores, restricted=restricted)


def test_each_patient_is_in_half_of_the_shadow_models():
    halves = random_halves(101, 6, 0)
    assert set(halves.sum(axis=0)) == {3}
    assert len({half.tobytes() for half in halves}) == 6


def test_lira_is_the_ratio_of_two_normal_densities():
    _, target, shadows = invented(30, 8, 1)
    densities = []
    for side in (shadows.included, ~shadows.included):
        seen = [shadows.confidence[side[:, patient], patient] for patient in range(30)]
        variances = np.array([stats.tvar(values) for values in seen])
        spread = np.sqrt((3 * variances + 32 * variances.mean()) / 35)
        densities.append(stats.norm.logpdf(target, [np.median(values) for values in seen], spread))
    assert lira(target, shadows) == pytest.approx(densities[0] - densities[1])


def test_rmia_is_the_share_of_patients_with_a_lower_ratio():
    _, target, shadows = invented(40, 6, 1)
    unseen = np.array(
        [special.expit(shadows.confidence[~shadows.included[:, i], i]).mean() for i in range(40)]
    )
    ratios = [special.expit(target[0]) / ((1 + a) / 2 * unseen + (1 - a) / 2) for a in np.linspace(0, 1, 11)]
    plain = [[np.mean(own / ratio > 1) for own in ratio] for ratio in ratios]
    assert any(np.allclose(rmia(target, shadows)[0], scores) for scores in plain)


@pytest.mark.parametrize("attack", [lira, rmia])
def test_an_attack_finds_a_leak_that_the_loss_hides_and_invents_none(attack):
    member, target, shadows = invented(4000, 8, 1)
    assert roc_auc_score(member, attack(target, shadows)[0]) > roc_auc_score(member, target[0]) + 0.15
    member, target, shadows = invented(4000, 8, 0)
    assert roc_auc_score(member, attack(target, shadows)[0]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("attack", [lira, rmia])
def test_risks_of_exactly_zero_and_one_give_finite_scores(attack):
    included, positive = random_halves(50, 4, 0), np.arange(50) < 20
    sure = confidence(positive, np.where(included, positive, ~positive).astype(float))
    scores = attack(sure[:1], Shadows(included, sure))[0]
    assert roc_auc_score(included[0], scores) == 1


def test_on_an_overfitted_mlp_lira_beats_the_loss_attack_at_low_false_alarms(cohort, split):
    system = clingate.network(hidden=(64,), epochs=60, learning_rate=0.2, momentum=0.9)
    risks = system.factory(split.train, **system.settings)(0).predict(by_id(cohort))[None]
    shadows = shadows_of(shadow_run(8, split, system, range(1), lambda _step: None), cohort.rows["id"])
    positive = cohort.labels == 1
    by_loss = loss_attack(np.arange(len(positive)) < len(split.train), split.kind.loss(cohort.rows, risks))
    by_lira = by_loss.rescored(lira(confidence(positive, risks), shadows))
    assert mia_tpr(by_lira).low > mia_tpr(by_loss).high


@pytest.mark.parametrize(
    ("exposed", "withheld"), [(0, False), (1, True), (10, True), (11, False), (495, True)]
)
def test_a_rate_that_gives_away_a_small_count_is_withheld(exposed, withheld):
    assert mia_tpr(attack_with(exposed)).withheld == withheld
    assert mia_tpr(attack_with(exposed, 10_000), fpr=0.001).withheld == withheld


def test_the_lower_rate_needs_ten_thousand_others():
    assert "10,000 patients outside training" in mia_tpr(attack_with(50, 9999), fpr=0.001).note


def test_the_curve_is_scikit_learns_and_its_restricted_form_has_no_small_step():
    member, target, _ = invented(3000, 4, 0.3)
    fpr, tpr, _ = roc_curve(member, target[0], drop_intermediate=False)
    curves = [attack_roc(Predictions.of(member, target, restricted=r), "loss", ()) for r in (False, True)]
    for guide, curve in (each.series for each in curves):
        assert (guide.guide, guide.x) == (True, guide.y)
        assert curve.y == pytest.approx([tpr[fpr <= rate].max() for rate in curve.x])
    steps = [np.diff(np.round(np.r_[0, each.series[1].y] * member.sum())) for each in curves]
    assert [bool(((step > 0) & (step <= 10)).any()) for step in steps] == [True, False]


@pytest.mark.parametrize(("restricted", "exposed", "shown"), [(False, 5, 1), (True, 5, 0), (True, 40, 1)])
def test_exposure_falls_on_the_group_that_leaks(restricted, exposed, shown):
    attack = attack_with(exposed, 4000, restricted=restricted)
    ward = pd.Series(np.r_[["a"] * 200, ["b"] * 300, ["a", "b"] * 2000])
    table = exposure_table(attack, attack.split_by("ward", ward), "LiRA", ())
    assert table.rows == shown * (("a", f"{exposed / 200:.3f}", "0.010"), ("b", "0.000", "0.010"))
