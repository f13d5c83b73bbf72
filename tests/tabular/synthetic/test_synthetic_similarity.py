import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clingate.io.formats import Frame
from clingate.tabular.synthetic.data import SyntheticFiles, read_files
from clingate.tabular.synthetic.fidelity import column_plot, compare
from clingate.tabular.synthetic.propensity import propensity_auroc
from clingate.tabular.synthetic.similarity import column_shapes, pair_trends, sampling_loss
from clingate.tabular.synthetic.system import shuffler


def related(seed, shift=0.0):
    generator = np.random.default_rng(seed)
    urea = generator.normal(size=500)
    ward = generator.choice(["a", "b"], 500)
    team = np.where(generator.random(500) < 0.9 - shift, ward, "c")
    creatinine = urea + shift + generator.normal(0, 0.3 + shift, 500)
    return pd.DataFrame({"urea": urea, "creatinine": creatinine, "ward": ward, "team": team})


@pytest.mark.filterwarnings("ignore:The single table quality report")
def test_scores_are_those_of_the_quality_report():
    from sdmetrics.reports.single_table import QualityReport

    real, synthetic, report = related(0), related(1, 0.4), QualityReport()
    types = {name: {"sdtype": "numerical" if real[name].dtype == float else "categorical"} for name in real}
    report.generate(real, synthetic, {"columns": types}, verbose=False)
    ours = [np.mean(list(scores(real, synthetic).values())) for scores in (column_shapes, pair_trends)]
    assert ours == pytest.approx(list(report.get_properties()["Score"]), abs=1e-5)


def test_what_cannot_be_scored_counts_against_the_synthesizer():
    real = related(0)
    assert column_shapes(real, real.assign(urea=np.nan, ward=None)) == {
        "urea": 0,
        "creatinine": 1,
        "ward": 0,
        "team": 1,
    }
    for broken in (real.assign(urea=1.0), real.assign(urea=np.nan), shuffler(real, 500, 0)):
        assert pair_trends(real, broken)["urea", "creatinine"] < 0.6


def test_a_plot_shows_no_value_of_a_patient_and_no_rare_level():
    real = related(0)
    drawn = column_plot(real["urea"], related(1)["urea"] + 1, is_date=False, restricted=True)
    edges = np.array(drawn.series[0].x)
    assert not set(edges) & set(real["urea"])
    assert drawn.series[0].y == pytest.approx([(real["urea"] <= edge).mean() for edge in edges], abs=0.0051)
    between = np.histogram(real["urea"], [-np.inf, *edges, np.inf])[0]
    assert not ((between > 0) & (between <= 10)).any()

    real.loc[:4, "team"] = "Ebola"
    drawn = column_plot(real["team"], real["team"], is_date=False, restricted=True)
    assert "Ebola" not in drawn.model_dump_json()
    assert drawn.series[0].x == (0, 1, 2)


def test_a_column_that_is_mostly_blank_scores_low():
    real = pd.DataFrame({"age": np.arange(1000.0), "sex": ["F", "M"] * 500})
    blanked = real.where(pd.Series(real.index % 20 < 2), axis=0)
    assert column_shapes(real, blanked) == pytest.approx({"age": 0.1, "sex": 0.1})


def test_scores_with_gaps_and_new_levels_are_those_of_sdmetrics():
    from sdmetrics.column_pairs import ContingencySimilarity
    from sdmetrics.single_column import KSComplement, TVComplement

    real, synthetic = (
        rows.assign(urea=(rows["urea"] + 3 * (rows["ward"] == "a")).mask(rows.index % 9 == 0))
        for rows in (related(0), related(1, 0.4).replace("c", "d"))
    )
    shapes, pair = column_shapes(real, synthetic), ["urea", "ward"]
    assert shapes["urea"] == pytest.approx(KSComplement.compute(real["urea"], synthetic["urea"]))
    assert shapes["team"] == pytest.approx(TVComplement.compute(real["team"], synthetic["team"]))
    theirs = ContingencySimilarity.compute(real[pair], synthetic[pair], continuous_column_names=["urea"])
    assert pair_trends(real, synthetic)["urea", "ward"] == pytest.approx(theirs)


def propensity(real, synthetic, rows_each=1):
    return propensity_auroc(real, synthetic, *(np.arange(len(t)) // rows_each for t in (real, synthetic)))


def test_the_propensity_auroc_is_near_the_best_possible_and_names_the_columns():
    real, fresh = (pd.concat([related(seed + step) for step in range(3)]) for seed in (0, 3))
    assert propensity(real, fresh).high < 0.56
    shifted = propensity(
        real.assign(dose=real["urea"].to_numpy()[::-1]),
        fresh.assign(dose=fresh["urea"].to_numpy()[::-1] + 1.5),
    )
    # Two normal distributions this far apart are told apart with this AUROC at best.
    assert shifted.value == pytest.approx(stats.norm.cdf(1.5 / np.sqrt(2)), abs=0.035)
    assert shifted.note == "These columns give it away most: dose."
    assert propensity(real.round(1), fresh.round(1).assign(urea=fresh["urea"].round(1) + 1e-7)).high < 0.56
    unrelated = propensity(real, shuffler(real, 1500, 0))
    assert (unrelated.low > 0.8, "creatinine" in unrelated.note) == (True, True)


def test_copies_do_not_offset_poor_rows_and_repeat_patients_do_not_give_a_table_away():
    real, poor = related(0), related(1)[:150].assign(urea=lambda rows: rows["urea"] + 3)
    with_copies, with_fresh = (propensity(real, pd.concat([poor, rows[:350]])) for rows in (real, related(2)))
    assert with_copies.value == pytest.approx(with_fresh.value, abs=0.04)
    assert 0.5 <= propensity(real, real).value < 0.53
    repeated = [rows.loc[np.repeat(rows.index[:200], 5)] for rows in (real, related(1))]
    assert propensity(*repeated, rows_each=5).value < 0.65 < 0.8 < propensity(*repeated).value


def coded(seed):
    """Patients with three diagnosis codes each, of which most are rare."""
    codes = np.random.default_rng([seed, 1]).zipf(1.3, (3, 500)) % 200
    return related(seed).assign(**{f"dx{at}": [f"K{code}" for code in codes[at]] for at in range(3)})


def test_the_loss_by_chance_is_that_of_fresh_patients():
    real = coded(0)
    losses = pd.DataFrame([pair_trends(real, coded(seed)) for seed in range(1, 9)]).rsub(1).mean()
    assert losses.max() > 0.5
    assert [sampling_loss(real, pair, 500) for pair in losses.index] == pytest.approx(list(losses), abs=0.1)


def test_rare_codes_do_not_fail_fresh_patients_or_hide_lost_relations():
    def trends(table):
        files = read_files(SyntheticFiles(Frame(coded(0)), None, Frame(table)), restricted=False)
        return compare(files.real, files.synthetic)[0]["pair_trends"]

    assert np.mean(list(pair_trends(coded(0), coded(1)).values())) < 0.8
    fresh, shuffled = trends(coded(1)), trends(shuffler(coded(0), 500, 0))
    assert shuffled.value < 0.8 < fresh.value
    assert "too many levels" in fresh.note
