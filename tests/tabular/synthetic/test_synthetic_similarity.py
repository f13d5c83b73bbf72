import numpy as np
import pandas as pd
import pytest

from clingate.tabular.synthetic.fidelity import column_plot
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

    from clingate.tabular.synthetic.similarity import column_shapes, pair_trends

    real, synthetic, report = related(0), related(1, 0.4), QualityReport()
    types = {name: {"sdtype": "numerical" if real[name].dtype == float else "categorical"} for name in real}
    report.generate(real, synthetic, {"columns": types}, verbose=False)
    ours = [np.mean(list(scores(real, synthetic).values())) for scores in (column_shapes, pair_trends)]
    assert ours == pytest.approx(list(report.get_properties()["Score"]), abs=1e-5)


def test_what_cannot_be_scored_counts_against_the_synthesizer():
    from clingate.tabular.synthetic.similarity import column_shapes, pair_trends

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
    from clingate.tabular.synthetic.similarity import column_shapes

    assert column_shapes(real, blanked) == pytest.approx({"age": 0.1, "sex": 0.1})
