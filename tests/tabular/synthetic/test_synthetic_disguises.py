"""Leaks and lost effects that look like something else, and when a gate may become a screen."""

import numpy as np
import pandas as pd
import pytest

import clingate
from clingate.io.formats import Frame
from clingate.tabular.synthetic import attacks, leaks
from clingate.tabular.synthetic import run as synthetic_run
from clingate.tabular.synthetic.data import SyntheticFiles, read_files
from clingate.tabular.synthetic.exposure import Exposure
from clingate.tabular.synthetic.propensity import propensity_auroc


@pytest.fixture(autouse=True)
def core_only(monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)


def people(seed, rows=400, effect=-1.0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(60, 15, (rows, 6)).round(1)).add_prefix("lab")
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(900, size=rows), "D")
    drug = generator.random(rows) < 0.5
    return table.assign(
        admitted=admitted,
        left=admitted + pd.to_timedelta(generator.integers(9, size=rows), "D"),
        arm=np.where(drug, "drug", "placebo"),
        change=(effect * drug + generator.normal(size=rows)).round(2),
    )


def read(train, holdout, *synthetic, **options):
    tables = map(Frame, (train, holdout, pd.concat(synthetic, ignore_index=True)))
    return read_files(SyntheticFiles(*tables, **options), restricted=True)


def verbatim(*tables):
    files = read(*tables)
    exposure = Exposure(files.real, files.synthetic, 0)
    listed = [row for row, reason in exposure.rows_to_remove().items() if reason == "verbatim"]
    assert exposure.verbatim_rate().value == len(listed) / len(tables[0])
    return listed


WEEK = pd.Timedelta(days=7)
DISGUISES = {
    "dates shifted": lambda rows: rows.assign(admitted=rows["admitted"] + WEEK, left=rows["left"] + WEEK),
    "cells blanked": lambda rows: rows.assign(lab0=np.nan, lab1=np.nan),
    "one cell changed": lambda rows: rows.assign(lab0=rows["lab0"] * 88.4),
    "unseen digits": lambda rows: rows.assign(lab0=rows["lab0"] + 0.003, lab1=rows["lab1"] - 0.002),
    "rounded": leaks.with_two_figures,
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_two_lightly_disguised_patients_are_verbatim(disguise):
    train = people(0)
    assert verbatim(train, people(1), DISGUISES[disguise](train[:2]), people(2)) == [0, 1]


def test_a_copy_whose_gaps_were_filled_is_verbatim():
    whole = people(0)
    train = whole.assign(**{name: whole[name].mask(whole.index % 3 == 0) for name in ("lab0", "lab1")})
    assert verbatim(train, people(1), whole[:1], people(2)) == [0]


@pytest.mark.parametrize("seed", range(0, 15, 3))
def test_fresh_patients_are_no_near_copies_though_columns_follow_from_others(seed):
    def derived(table):
        table = table[["lab0", "lab1", "admitted", "left", "arm"]]
        return table.assign(**{f"times{n}": table[f"lab{n % 2}"] * n for n in range(2, 8)})

    assert verbatim(*(people(seed + n) for n in range(3))) == []
    assert verbatim(*(derived(people(seed + n, 1500)) for n in range(3))) == []


def test_other_visits_of_training_patients_are_no_holdout():
    train, holdout = (people(seed).assign(pid=[f"P{7 * n}" for n in range(400)]) for seed in (0, 1))
    with pytest.raises(clingate.InputError, match="matched by 'pid'"):
        read(train, holdout, people(2))
    assert read(train, holdout, people(2), exclude=("pid",)).patient is None
    assert read(train.assign(pid=range(400)), holdout.assign(pid=range(400)), people(2)).patient is None


def test_a_patient_column_that_repeats_is_recognised():
    tables = [people(seed).assign(USUBJID=[f"{seed}-{n // 4}" for n in range(400)]) for seed in range(3)]
    files = read(*tables)
    assert (files.real.train_patients.nunique(), "USUBJID" in files.synthetic) == (100, False)


def test_a_few_real_record_numbers_block_and_chance_ones_do_not():
    def numbered(seed, digits):
        numbers = np.random.default_rng(seed).choice(10**digits, 400, replace=False)
        return people(seed).assign(mrn=[f"H{number}" for number in numbers])

    train, holdout, fresh = (numbered(seed, 8) for seed in range(3))
    assert not read(train, holdout, fresh).leaks
    assert read(train, holdout, fresh.assign(mrn=[*train["mrn"][:2], *fresh["mrn"][2:]])).leaks
    train, fresh = numbered(0, 4), numbered(2, 4)
    assert fresh["mrn"].isin(train["mrn"]).sum() > 5
    assert not read(train, holdout, fresh).leaks


def test_what_a_clean_table_could_show_does_not_depend_on_the_leak():
    train, holdout, fresh = people(0), people(1), people(2)

    def reach(*synthetic):
        files = read(train, holdout, *synthetic)
        tables = files.real.train, files.real.holdout, files.synthetic
        closest = attacks.closest_records(attacks.space_of(*tables), np.random.default_rng(0))
        return [estimate.clean_high for estimate in (*closest, attacks.exact_copy_rate(*tables))]

    assert reach(fresh) == reach(fresh[60:], train[:60]) == reach(fresh[60:], *[train[:2]] * 30)


def test_a_holdout_of_thousands_must_show_the_limit_on_the_closest_record():
    def share(rows, seed):
        points = np.random.default_rng(seed).random((3, rows, 6), np.float32)
        return attacks.closest_records(attacks.Space(*points), np.random.default_rng(0))[0]

    assert share(3000, 0).clean_high < 0.55 < share(700, 0).clean_high
    assert np.mean([(clean := share(300, seed)).high <= clean.clean_high for seed in range(60)]) >= 0.9


def test_a_narrow_table_can_be_singled_out_by_its_copy():
    pytest.importorskip("anonymeter")
    from clingate.tabular.synthetic.anonymeter import singling_out

    train, holdout, fresh = (people(seed)[["lab0", "lab1", "lab2", "lab3"]] for seed in range(3))
    assert singling_out((train, holdout, train), 0).low > 0.5
    assert (singling_out((train, holdout, fresh), 0).low or 0) < 0.2


@pytest.mark.parametrize(("effect", "verdict"), [(-1, "no_harm_found"), (1, "fail")])
def test_an_interaction_hides_no_reversed_effect(effect, verdict):
    analysis = "linear: change ~ arm * admitted"
    card = clingate.check_synthetic(people(0), None, people(2, effect=effect), analyses=analysis)
    assert [cell.verdict for cell in card.cells if cell.metric == "estimate_shift"] == [verdict]


def test_another_conclusion_and_numbered_arms_get_warnings():
    train, erased = (table.assign(dose=table.index % 3) for table in (people(0), people(2, effect=0)))
    analyses = ["linear: change ~ arm", "linear: change ~ dose"]
    text = clingate.score_matrix(
        clingate.check_synthetic(train, None, erased, analyses=analyses), verbose=True
    )
    assert "another conclusion about 'linear: change ~ arm'" in text
    assert "write C(dose)" in text


@pytest.mark.slow
def test_the_propensity_interval_covers_chance_for_tables_that_are_alike():
    def low(seed):
        tables = map(pd.DataFrame, np.random.default_rng(seed).normal(size=(2, 200, 3)))
        return propensity_auroc(*tables, np.arange(200), np.arange(200)).low

    assert sum(low(seed) == 0.5 for seed in range(40)) >= 37


def _with_record_numbers():
    numbers = np.random.default_rng(0).choice(10**8, (3, 400), replace=False)
    return [people(seed).assign(mrn=[f"H{number}" for number in numbers[seed]]) for seed in range(3)]


def test_real_record_numbers_block_under_a_new_header_or_drawn_from_both_tables():
    train, holdout, fresh = _with_record_numbers()
    assert not read(train, holdout, fresh.rename(columns={"mrn": "source_id"})).leaks
    leaks = read(train, holdout, fresh.drop(columns="mrn").assign(source_id=train["mrn"])).leaks
    assert "'source_id' holds values of the training file's 'mrn'" in leaks[0]
    assert read(train, holdout, fresh.assign(mrn=[*train["mrn"][:200], *holdout["mrn"][:200]])).leaks


def test_a_renamed_column_is_refused_since_it_would_hide_copies():
    train, holdout, renamed = people(0), people(1), people(2).rename(columns={"lab0": "urea"})
    with pytest.raises(clingate.InputError, match=r"training file has 'lab0'.*synthetic file has 'urea'"):
        read(train, holdout, renamed)
    assert "lab0" not in read(train, holdout, renamed, exclude=("urea",)).synthetic


def test_a_second_sheet_of_real_patients_blocks(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "synthetic.xlsx", engine="openpyxl") as book:
        people(2).to_excel(book, sheet_name="synthetic", index=False)
        people(0).to_excel(book, sheet_name="real", index=False)
        book.sheets["real"].sheet_state = "hidden"
    files = SyntheticFiles(Frame(people(0)), Frame(people(1)), path)
    assert "Sheet 2 of the workbook, which is hidden" in read_files(files, restricted=True).leaks[0]


@pytest.mark.parametrize(
    "disguised",
    [
        lambda ids: {"mrn": "SYN" + ids.str[1:]},
        lambda ids: {"mrn": ids + "_1"},
        lambda ids: {"ref": "P-" + ids.str[1:].str.zfill(12)},
        lambda ids: {"ref": ids.str[1:].where(ids.index % 25 == 0)},
    ],
)
def test_real_record_numbers_block_behind_a_prefix_or_among_blanks(disguised):
    train, holdout, fresh = _with_record_numbers()
    leaks = [read(train, holdout, fresh.assign(**disguised(side["mrn"]))).leaks for side in (fresh, train)]
    assert list(map(len, leaks)) == [0, 1]


def test_sparse_codes_are_not_taken_for_another_coding():
    def coded(seed, letter="C"):
        codes = [f"{letter}{code}" for code in np.random.default_rng(seed).integers(10, 99, 400)]
        return people(seed).assign(cause=pd.Series(codes)[:20])

    assert "cause" in read(coded(0), coded(1), coded(2)).synthetic
    with pytest.raises(clingate.InputError, match="most of its values do not occur"):
        read(people(0), people(1), people(2).replace({"drug": "A", "placebo": "B"}))


def test_holdout_numbers_block_and_numbers_that_count_each_sites_patients_do_not():
    train, holdout, fresh = _with_record_numbers()
    assert read(train, holdout, fresh.assign(mrn=[*holdout["mrn"][:100], *fresh["mrn"][100:]])).leaks
    ids = pd.Series([f"{701 + number % 20}-{number // 20:03}" for number in range(800)])
    train, holdout = train.assign(mrn=[*("A-" + ids[::2])]), holdout.assign(mrn=[*("A-" + ids[1::2])])
    assert not read(train, holdout, fresh.assign(mrn="SYN-" + ids[:400])).leaks


def test_identifiers_that_only_the_synthetic_table_has_get_a_warning_and_omop_codes_are_compared():
    tables = [people(seed).assign(drug_concept_id=4_000_000 + np.arange(400) % 90) for seed in range(3)]
    files = read(*tables[:2], tables[2].assign(ssn=[f"123-45-{1000 + n}" for n in range(400)]))
    assert files.real.schema.kinds["drug_concept_id"] == "category"
    assert any(note.endswith("not shown to be invented: ssn.") for note in files.notes)
