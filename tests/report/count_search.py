"""A search for counts of 1 to 10 that a scorecard gives away. It imports nothing from clingate.

The searcher knows how each number is defined, and which combinations of levels occur. Its unknowns are the
numbers of rows of each kind, such as missed deaths, in each combination. Each printed count, and each count
that the digits of an exact value spell out, is an equation; each rounded rate is two inequalities. A count is
recovered if every solution in whole numbers agrees on it. The rows are used only to tell what a printed
number stands for, and which counts are small.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

POOLED = "(small levels)"
# "1 to 10" is how a hidden count is given, "100 patients or fewer" is a rule, and "[1]" a citation.
COUNT_IN_NOTE = re.compile(
    r"(?<![\w.,[])(?<!1 to )(?<!than )\d(?:[\d,]*\d)?(?![\w%]|[.,]\d| to 10| patients or fewer)"
)


@dataclass
class Study:
    """`rows` has the `columns` that are reported by level, and a yes-or-no column for each of the `kinds`.

    `rates` gives the kinds above and below the line of each metric that is a proportion. `spelt` gives the
    kinds that the exact digits of another metric, with its interval, are taken to give. Levels of `pooled`
    rows or fewer are reported as one.

    `tags` are yes-or-no columns named as slices, such as `theme=renal`, which may overlap and are never
    pooled. `amounts` are columns of numbers that follow from the kinds, such as points earned. A key of
    `rates` may name a slice, as in `accuracy[casing]`. Where a task has rows of several sorts, each has a
    study of its own, whose `metrics` are those of its rows.
    """

    rows: pd.DataFrame
    columns: list
    kinds: list
    rates: dict
    spelt: dict = field(default_factory=dict)
    pooled: int = 100
    scenarios: dict = field(default_factory=dict)
    tags: list = field(default_factory=list)
    amounts: list = field(default_factory=list)
    metrics: tuple = ()

    def search(self):
        return Search(self)


class Equations:
    """What is `known` of unknown whole numbers, whose true values are `truth`."""

    def learn_exactly(self, terms):
        self.known.append((terms, terms @ self.truth, terms @ self.truth))

    def learn_bounds(self, terms, low, high):
        if low - 1e-9 <= terms @ self.truth <= high + 1e-9:
            self.known.append((terms, low - 1e-9, high + 1e-9))

    def learn_ratio(self, above, below, value, step):
        if step or value in (0, 1):
            self.learn_bounds(above - (value - step / 2) * below, 0, np.inf)
            self.learn_bounds(above - (value + step / 2) * below, -np.inf, 0)
        elif below @ self.truth and np.isclose(above @ self.truth / (below @ self.truth), value, 0, 1e-12):
            self.learn_exactly(above)
            self.learn_exactly(below)

    def pinned(self):
        distinct = {(terms.tobytes(), low, high): (terms, low, high) for terms, low, high in self.known}
        known = LinearConstraint(*map(np.array, zip(*distinct.values(), strict=True)))
        solutions, recovered = [], {}
        for name, terms in self.small_counts().items():
            count = terms @ self.truth
            for low, high in ((count + 1, np.inf), (0, count - 1)):
                if any(terms @ solution != count for solution in solutions):
                    break
                other = milp(
                    np.zeros(len(terms)),
                    integrality=1,
                    bounds=Bounds(0, 2 * self.truth.sum()),
                    constraints=[known, LinearConstraint(terms, low, high)],
                )
                solutions += [] if other.x is None else [other.x.round()]
            if all(terms @ solution == count for solution in solutions):
                recovered[name] = int(count)
        return recovered


class Search(Equations):
    def __init__(self, study):
        self.study, rows = study, study.rows.assign(all=True)
        for column in study.columns:
            sizes = rows.groupby(column)[column].transform("size")
            rows[column] = rows[column].where(sizes > study.pooled, POOLED)
        occurring = rows[["all", *study.columns, *study.tags]].drop_duplicates()
        self.unknowns = occurring.merge(rows[study.kinds + study.amounts].drop_duplicates(), how="cross")
        keys = list(self.unknowns)
        self.truth = self.unknowns.merge(rows.value_counts(keys).reset_index(), how="left")["count"]
        self.truth = self.truth.fillna(0).to_numpy()
        self.everyone = np.ones(len(self.truth), bool)
        self.levels = {
            (column, level): (self.unknowns[column] == level).to_numpy()
            for column in study.columns
            for level in occurring[column].unique()
        }
        self.levels |= {tuple(tag.split("=")): self.unknowns[tag].to_numpy() for tag in study.tags}
        self.cells = {
            str(name): self.unknowns.index.isin(at)
            for name, at in self.unknowns.groupby(list(occurring)).groups.items()
        }
        self.known = [(cell * 1.0, 1, np.inf) for cell in self.cells.values()]

    def of(self, where, kind):
        return where * self.unknowns[kind].to_numpy(float)

    def learn(self, where, *kinds):
        for kind in kinds:
            self.learn_exactly(self.of(where, kind))

    def read_count(self, where, count):
        kinds = (kind for kind in ("all", *self.study.kinds) if self.of(where, kind) @ self.truth == count)
        self.learn(where, *list(kinds)[:1])

    def rate(self, where, metric):
        above, below = (self.of(where, kind) @ self.truth for kind in self.study.rates[metric])
        return above / below if below else np.nan

    def read_rate(self, where, metric, value, step):
        self.learn_ratio(*(self.of(where, kind) for kind in self.study.rates[metric]), value, step)

    def read_cell(self, cell, cells):
        column, slice_, metric = cell.get("column"), cell["slice"] or "", cell["metric"]
        if metric == "worst_site" and (lowest := re.search(r"lowest at (.+?)\.", cell["note"])):
            slice_ = lowest[1]
        if (of_slice := f"{metric}[{slice_}]") in self.study.rates:
            metric, slice_ = of_slice, slice_ if slice_ in self.study.tags else ""
        slice_, _, of_class = slice_.partition("outcome=")
        slice_ = slice_.removesuffix(", ")
        column = slice_.partition("=")[0] if "=" in slice_ else column or slice_
        column = column if any(of == column for of, _ in self.levels) else "site"
        siblings = {level: where for (of, level), where in self.levels.items() if of == column}
        is_gap = metric.endswith("_gap") and metric != "site_gap"
        where = siblings.get(slice_.removeprefix(f"{column}="))
        if where is None and slice_ and not is_gap:
            return
        if is_gap:
            large = [where for where in siblings.values() if where @ self.truth > self.study.pooled]
            where = np.any(large, axis=0) if large else self.everyone
        if where is None:
            where = self.levels.get(self.study.scenarios.get(cell["scenario"]), self.everyone)
        stated = re.findall(r"n = ([\d,]*\d)", cell["reason"]) + COUNT_IN_NOTE.findall(cell["note"])
        in_sentence = [int(count.replace(",", "")) for count in stated]
        for count in filter(None, (cell["n"], cell["events"], *in_sentence)):
            self.read_count(where, count)
        if cell.get("uncovered") and POOLED in siblings:
            share = cell["uncovered"]
            self.learn_bounds(
                siblings[POOLED] * 1.0, (share - 0.01) * self.truth.sum(), share * self.truth.sum()
            )
        value, step = cell["value"], cell["rounded_to"] or 0
        if value is None:
            return
        if of_class and not step and metric == "observed_to_expected":
            self.learn(where, of_class)
        elif metric in self.study.rates:
            self.read_rate(where, metric, value, step)
        elif step:
            return
        elif is_gap:
            for rate in self.study.rates:
                for pair in combinations(siblings.values(), 2):
                    if value and np.isclose(
                        abs(np.subtract(*(self.rate(at, rate) for at in pair))), value, 0, 1e-12
                    ):
                        for at in pair:
                            self.learn(at, *self.study.rates[rate])
        elif metric == "site_gap":
            # The other sites that have a gap are weighted by their sizes.
            for other in (other for other in cells if other["case"] == cell["case"]):
                if other["value"] is not None or other["withheld"]:
                    self.learn(siblings[other["slice"]], "all", *self.study.rates.get(cell["of"], ()))
        else:
            self.learn(where, *self.study.spelt.get(metric, ()))

    def read_characteristics(self, table):
        """Read Table 1. Its percentages are all multiples of their step, which a reader can tell."""
        patients = self.truth.sum()
        if len(table["columns"]) > 2 or table["rows"][0][1] != f"{patients:,.0f}":
            return
        percents = [int(text[:-1]) for _, text in table["rows"] if re.fullmatch(r"\d+%", text)]
        step = np.gcd.reduce([100, *percents]) / 100
        named = defaultdict(list)
        for label, text in table["rows"][1:]:
            column, _, level = label.partition(": ")
            where = self.levels.get((column, level))
            if level == "(other)" and named[column] and all(at is not None for at in named[column]):
                where = ~np.any(named[column], axis=0)
            named[column].append(where)
            if where is None:
                continue
            if share := re.fullmatch(r"(under |over |)(\d+)%", text):
                at = int(share[2]) / 100
                low, high = {"under ": (0, at), "over ": (at, 1), "": (at - step / 2, at + step / 2)}[
                    share[1]
                ]
                self.learn_bounds(where * 1.0, low * patients, high * patients)
            elif count := re.match(r"([\d,]+) \(", text):
                self.read_count(where, int(count[1].replace(",", "")))

    def read_facts(self, where, facts):
        """Read counts of everyone or of a level that is named last, and their sums, as of a split."""
        stated = []
        for label, text in facts:
            level = self.levels.get(("site", label.rpartition(" ")[2]))
            counts = re.findall(r"(?<![\d,.])(?<!to )(\d[\d,]*\d)(?![\d.]|,\d| to)", text)
            counts = [int(count.replace(",", "")) for count in counts]
            for count in counts:
                self.read_count(where if level is None else level, count)
            stated += [counts] * (level is None)
        for one, other in combinations(stated, 2):
            for parts in zip(one, other, strict=False) if len(one) > 1 < len(other) else ():
                self.read_count(where, sum(parts))

    def read_column_plot(self, exhibit):
        """Read the shares of a real column's first so many levels. They are all multiples of their step."""
        column, shares = exhibit["name"].removeprefix("column "), exhibit["series"][0]
        named = exhibit["caption"].rpartition(": ")[2].removesuffix(".").split(", ")
        if all((column, level) in self.levels for level in named):
            step = np.gcd.reduce([100, *(round(100 * y) for line in exhibit["series"] for y in line["y"])])
            for first, share in zip(map(int, shares["x"]), shares["y"], strict=True):
                where = sum((self.levels[column, level] for level in named[:first]), ~self.everyone)
                self.learn_ratio(where * 1.0, self.everyone * 1.0, share, step / 100)

    def read_exhibit(self, exhibit):
        if exhibit["name"].startswith("column "):
            self.read_column_plot(exhibit)
        if exhibit["name"] == "patient characteristics":
            self.read_characteristics(exhibit)
        for level, *texts in exhibit["rows"] if exhibit["columns"] else ():
            if (where := self.levels.get((exhibit["columns"][0], level))) is None:
                continue
            for heading, text in zip(exhibit["columns"][1:], texts, strict=True):
                if re.fullmatch(r"[\d,]+", text):
                    self.read_count(where, int(text.replace(",", "")))
                elif heading in self.study.rates and re.fullmatch(r"\d\.\d+", text):
                    self.read_rate(where, heading, float(text), 10.0 ** -len(text[2:]))
        for line in (line for line in exhibit["series"] if not line["guide"]):
            for coordinate in (at for at in (*line["x"], *line["y"]) if 0 < at < 1):
                for metric in self.study.rates:
                    self.read_rate(self.everyone, metric, coordinate, 0)
            for x, y in zip(line["x"], line["y"], strict=True):
                for where in (where for (_, level), where in self.levels.items() if level == f"{x:g}"):
                    for metric in self.study.rates.keys() & exhibit["metrics"]:
                        self.read_rate(where, metric, y, 0)

    def read(self, card):
        for scenario in card["scenarios"]:
            where = self.levels.get(self.study.scenarios.get(scenario["id"]), self.everyone)
            self.read_facts(where, scenario["data"]["facts"])
        own = set(self.study.metrics)
        for cell in (cell for cell in card["cells"] if not own or own & {cell["metric"], cell["of"]}):
            self.read_cell(cell, card["cells"])
        for exhibit in (exhibit for exhibit in card["exhibits"] if not own or own & set(exhibit["metrics"])):
            self.read_exhibit(exhibit)

    def small_counts(self):
        sets = {"everyone": self.everyone, **self.cells, **self.levels}
        for (one, first), (other, second) in combinations(self.levels.items(), 2):
            sets[f"{one} or {other}"] = first | second
            if (first & second).any():
                sets[f"{one} and {other}"] = first & second
                sets[f"{one} less {other}"], sets[f"{other} less {one}"] = first & ~second, second & ~first
        sums = {
            terms.tobytes(): (f"{kind} of {name}", terms)
            for name, where in sets.items()
            for kind in ("all", *self.study.kinds)
            if 1 <= (terms := self.of(where, kind)) @ self.truth <= 10
        }
        return dict(sums.values())


@dataclass
class Classes(Equations):
    """A table whose classes have these `sizes`. The unknowns are the numbers of classes of each size."""

    sizes: pd.Series

    def search(self):
        self.size = np.arange(1.0, self.sizes.sum() + 1)
        self.truth, self.known = np.bincount(self.sizes - 1, minlength=len(self.size)), []
        return self

    def patients(self, least, most):
        return self.size * ((self.size >= least) & (self.size <= most))

    def read(self, card):
        self.learn_exactly(self.size)
        shares = {"unique_share": self.patients(1, 1), "mean_reidentification_risk": self.size**0}
        for cell in (cell for cell in card["cells"] if cell["value"] is not None):
            if cell["metric"] in shares:
                self.learn_ratio(shares[cell["metric"]], self.size, cell["value"], cell["rounded_to"] or 0)
            elif cell["metric"] == "reidentification_risk":
                least = round(1 / cell["value"])
                self.learn_exactly(self.patients(1, least - 1))
                self.learn_bounds(self.patients(least, least), 1, np.inf)
        tables = {exhibit["name"]: exhibit["rows"] for exhibit in card["exhibits"]}
        for band, count in tables["class sizes"]:
            least, *most = map(int, re.findall(r"\d+", band))
            if " to " not in count:
                self.learn_exactly(self.patients(least, np.inf if "more" in band else max([least, *most])))
        # Leaving out a column that follows from the others changes nothing.
        without = [float(risk) for _, risk in tables.get("quasi-identifiers", ())]
        step = np.gcd.reduce([10**6, *(round(10**6 * risk) for risk in without)]) / 10**6
        for risk in without:
            self.learn_ratio(self.size**0, self.size, risk, step)

    def small_counts(self):
        bands = combinations((1, 2, 3, 6, 12, 20, 100), 2)
        sums = {f"classes of {least} to {end - 1}": self.patients(least, end - 1) for least, end in bands}
        return {name: terms for name, terms in sums.items() if 1 <= terms @ self.truth <= 10}


def recovered_counts(study, card):
    """Give each count of 1 to 10 that the content of a scorecard.json pins down, by what it counts."""
    search = study.search()
    search.read(card)
    return search.pinned()
