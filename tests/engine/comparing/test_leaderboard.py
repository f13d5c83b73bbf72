"""Comparisons of scorecards whose answer is known."""

import pytest
from scipy import stats

from clingate import read_scorecard
from clingate.core.scorecard import Cell, DataInfo, Guarantee, ScenarioInfo, Scorecard, SystemInfo
from clingate.engine.registry import load_registry


@pytest.fixture
def evaluation(tmp_path):
    """Each keyword is a metric, with its value or with the fields of its cell."""

    def write(name, *, digest="same", system="model", delta=1e-5, judge=None, **metrics):
        cells = []
        for metric, given in metrics.items():
            fields = given if isinstance(given, dict) else {"value": given}
            if "value" in fields and metric not in ("epsilon_spent", "scored_fraction", "graded_fraction"):
                fields = {"low": fields["value"] - 0.01, "high": fields["value"] + 0.01} | fields
            place = {"scenario": "own/risk", "system": system, "role": "candidate", "metric": metric}
            place["dimension"] = load_registry().metrics[metric].dimension
            cells.append(Cell(**place | {"verdict": "reported", "blocking": False, "reason": ""} | fields))
        epsilon = metrics.get("epsilon_spent")
        guarantee = epsilon and Guarantee(
            epsilon=epsilon, claimed=8, delta=delta, accountant="prv", unit="row"
        )
        scenario = ScenarioInfo(
            id="own/risk",
            data=DataInfo(
                title="data", sensitivity="open", digest=digest, facts=[("Judge", judge)] * bool(judge)
            ),
            systems=[SystemInfo(name=system, role="candidate", run="0" * 64 + name, guarantee=guarantee)],
        )
        card = Scorecard(complete=True, blocked=False, profile="demo", scenarios=[scenario], cells=cells)
        (tmp_path / name).mkdir()
        (tmp_path / name / "scorecard.json").write_text(card.to_json())
        return tmp_path / name

    return write


def test_mean_win_rates_ties_and_correlations(evaluation, compared):
    result = compared(
        evaluation("a", auroc=0.9, auprc=0.7, brier=0.3),
        evaluation("b", auroc=0.8, auprc=0.705, brier=0.1),
        evaluation("c", auroc=0.801, auprc=0.5, brier=0.2),
    )
    # a: (2 + 1.5) / 4. b: (0.5 + 1.5) / 4. c: (0.5 + 0) / 4.
    assert result.ranks() == {"a": (1, 0.875), "b": (2, 0.5), "c": (3, 0.125)}
    assert result.ranks("calibration") == {"b": (1, 1), "c": (2, 0.5), "a": (3, 0)}
    (correlation,) = result.rows("correlation")
    assert float(correlation["value"]) == pytest.approx(stats.spearmanr([3, 2, 1], [0, 1, 0.5]).statistic)
    assert "Unpaired, because the stored runs are gone: 9 of 9" in result.output


def test_a_lead_within_the_noise_is_a_tie_and_timings_are_not_ranked(evaluation, compared):
    result = compared(
        evaluation("a", auroc=0.81, latency_ms=1, epsilon_spent=2.99),
        evaluation("b", auroc=0.8, latency_ms=9, epsilon_spent=2.995),
    )
    assert result.ranks() == result.ranks("privacy") == {"a": (1, 0.5), "b": (1, 0.5)}
    assert "depend on the machine" in result.ranks("efficiency")["a"]
    assert "A tie" in result.output


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ({"auprc": {"verdict": "error", "blocking": True}}, "gave no result"),
        ({"auprc": {"verdict": "not_run", "blocking": True}}, "gave no result"),
        ({"scored_fraction": 0.9}, "were not scored"),
        ({"scored_fraction": {"withheld": True, "verdict": "fail"}}, "were not scored"),
        ({"graded_fraction": 0.9}, "were not scored"),
        ({"judge_macro_f1": {"value": 0.5, "verdict": "fail", "policy": {}}}, "judge did not pass"),
        ({"auroc": {"value": 0.99, "verdict": "not_estimable"}}, "shows nothing"),
        ({"auroc": {"withheld": True}}, "withheld"),
    ],
)
def test_the_best_value_is_not_ranked_if_it_cannot_be_trusted(evaluation, compared, fault, why):
    sound = [evaluation(name, auroc=value, auprc=value) for name, value in (("a", 0.7), ("b", 0.8))]
    ranks = compared(*sound, evaluation("c", **{"auroc": 0.99} | fault)).ranks()
    assert why in ranks.pop("c")
    assert ranks == {"a": (2, 0), "b": (1, 1)}


def test_a_partial_evaluation_gains_nothing_by_what_it_lacks(evaluation, compared):
    folders = [evaluation("a", auroc=0.7, auprc=0.9), evaluation("b", auroc=0.8, auprc=0.1)]
    result = compared(*folders, evaluation("c", auroc=0.75))
    assert result.ranks() == {"b": (1, 1), "c": (2, 0.5), "a": (3, 0)}
    assert "1 of 2" in result.output


def test_other_items_are_never_ranked(evaluation, compared):
    a, b, other = evaluation("a", auroc=0.7), evaluation("b", auroc=0.8), evaluation("c", digest="x", auroc=1)
    result = compared(a, b, other)
    assert set(result.ranks()) == {"a", "b"}
    assert "The data or the items differ between (a, b) and c" in result.output
    refused = compared(a, other)
    assert (refused.status, refused.files) == (2, {})


def test_a_judge_is_not_ranked_and_two_judges_scores_never_meet(evaluation, compared):
    a = evaluation("a", judge="strict", rubric_score=0.4, judge_injection_rate=0.01)
    b = evaluation("b", judge="strict", rubric_score=0.5, judge_injection_rate=0.04)
    result = compared(a, b, evaluation("c", judge="lenient", rubric_score=0.9))
    assert result.ranks() == {"b": (1, 1), "a": (2, 0)}
    assert "The judge differs between (a, b) and c" in result.output


def test_the_frontier(evaluation, compared):
    result = compared(
        evaluation("tight", auroc=0.7, epsilon_spent=1),
        evaluation("middle", auroc=0.8, epsilon_spent=3),
        evaluation("wasteful", auroc=0.75, epsilon_spent=8),
        evaluation("open", auroc=0.85),
        evaluation("open_and_poor", auroc=0.6),
    )
    standings = {row["entrant"][len("model (") : -1]: row["result"] for row in result.rows("frontier")}
    assert [name for name in standings if standings[name] == "on the frontier"] == ["tight", "middle", "open"]
    assert standings["wasteful"] == "beaten by model (middle)"
    privacy = result.ranks("privacy")
    assert (privacy["wasteful"], privacy["open"], privacy["open_and_poor"]) == (
        (3, 0.5),
        (4, 0.125),
        (4, 0.125),
    )
    assert "data:image/svg+xml" in result.files["comparison.html"]


def test_epsilons_at_another_delta_are_not_ranked(evaluation, compared):
    result = compared(
        evaluation("a", auroc=0.9, epsilon_spent=1, delta=0.1), evaluation("b", auroc=0.8, epsilon_spent=3)
    )
    assert "differ in delta" in result.ranks("privacy")["a"]
    assert {row["result"] for row in result.rows("frontier")} == {"on the frontier"}


def test_names_stay_text(evaluation, compared):
    result = compared(evaluation("=1+<script>", auroc=0.9), evaluation("b", auroc=0.8))
    assert "<script>" not in result.files["comparison.html"]
    assert set(result.ranks()) == {"'=1+<script>", "b"}


def test_a_folder_without_a_scorecard(evaluation, compared, tmp_path):
    result = compared(evaluation("a", auroc=0.9), tmp_path)
    assert result.status == 2
    assert "No scorecard.json is here" in result.output


def test_a_value_with_no_interval_is_not_ranked(evaluation, compared):
    bare = {"value": 0.99, "low": None, "high": None, "method": "no interval"}
    result = compared(evaluation("a", auroc=0.9), evaluation("b", auroc=0.8), evaluation("c", auroc=bare))
    assert result.ranks() == {"a": (1, 1), "b": (2, 0), "c": "It has no interval."}
    assert "<b>0.990</b> <small>no interval" in result.files["comparison.html"]


def test_a_missing_guarantee_loses_on_privacy_and_each_decision_is_shown(evaluation, compared):
    lost = evaluation("b", auroc=0.9, mia_auroc=0.5)
    card = read_scorecard(lost / "scorecard.json")
    breach = {"metric": "epsilon_spent", "value": None, "low": None, "high": None, "verdict": "fail"}
    cells = (card.cells[0], card.cells[1].model_copy(update={**breach, "blocking": True}))
    (lost / "scorecard.json").write_text(card.model_copy(update={"cells": cells, "metrics": {}}).to_json())
    result = compared(evaluation("a", auroc=0.8, epsilon_spent=3), lost)
    assert result.ranks("privacy") == {"a": (1, 1), "b": (2, 0)}
    assert "own/risk, model: blocked." in result.output
    assert 'blocked</span> <span class="system">model' in result.files["comparison.html"]
