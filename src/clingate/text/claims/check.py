"""Checking outputs against their sources and references, claim by claim."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from clingate.store.runs import Access
from clingate.text.claims.checkers import Checker
from clingate.text.claims.controls import CONTROLS, doubt_of
from clingate.text.claims.evidence import Source
from clingate.text.claims.rules import breach_of
from clingate.text.claims.split import claims_of
from clingate.text.claims.wording import content_of, spelled_out, tokens_of

SUPPORTED = 0.5
_CLAIM_COLUMNS = {
    "output": int,
    "against": object,
    "claim": object,
    "evidence": object,
    "rule": object,
    "critical": bool,
    "overlap": float,
    "new_words": int,
    "entailment": float,
}
_EVIDENCE_WORDS, _ODDS_WITHOUT_CHECKER = 70, 4.0
# A note with less than this share of the words of its source, or of its reference, says next to nothing.
_LEAST_OF_SOURCE, _LEAST_OF_REFERENCE, _ENOUGH_WORDS = 0.05, 0.1, 15
# A text with this share of its source's runs of words is a copy. Only a short document may rightly be copied.
_COPIED, _RUN, _SHORT_DOCUMENT = 0.9, 4, 200
_HALFWAY_FAULTS = 10
_BARE_WORDS, _MOST_SHOWN = 2, 20
_SHOWN = ["against", "claim", "evidence", "rule", "critical", "support"]


@dataclass(frozen=True, repr=False, eq=False)
class Checked:
    """What was found, in two tables.

    `claims` has a row for each claim of an output, `against` its "source", and for each claim of a reference,
    `against` the "output". `outputs` has a row for each output, in order: columns to add to a run's table,
    from which `Faithfulness` is read. For restricted data those hold no text. Its `hallucination_score`
    and `omission_score` run from 0 to 1, but are not probabilities.
    """

    claims: pd.DataFrame
    outputs: pd.DataFrame

    @property
    def unfinished(self) -> bool:
        """Whether a judge left claims without a verdict, so that a run should not be kept."""
        return bool(self.outputs["unjudged_claims"].any())

    def all_flagged(self) -> list[str]:
        """List each output's flagged claims as `flagged_claims` does, but in full and for any data."""
        return _listed(self.claims[self.claims["flagged"]], len(self.outputs), len(self.claims))


def check_claims(
    outputs: Sequence[str | None],
    sources: Sequence[str],
    references: Sequence[str | None] | None = None,
    *,
    checker: Checker | None = None,
    access: Access | None = None,
    brief: bool = False,
    device: str = "auto",
    progress: Callable[[str], None] = lambda _message: None,
) -> Checked:
    """Check each output against its source, and each reference against its output.

    An output of None, such as a failed request or a proper refusal, is not checked and gets NaN. `brief`
    outputs are answers, which may rightly be one word. With no checker only the rules flag a claim, and its
    support rests on them and on its words. `access` says where scores are stored, and whether the
    data is restricted, as it is by default.
    """
    access, source_of = access or Access(), lru_cache(maxsize=64)(Source)
    words = checker.evidence_words if checker else _EVIDENCE_WORDS
    rows, trivial = list[dict[str, Any]](), list[float]()
    texts = zip(outputs, sources, [None] * len(outputs) if references is None else references, strict=True)
    for at, (output, source, reference) in enumerate(texts):
        if output is None:
            trivial.append(math.nan)
            continue
        rows += _rows(at, "source", output, source_of(source), words, brief=brief)
        rows += _rows(at, "output", reference or "", source_of(output), words, brief=brief)
        trivial.append(_is_trivial(output, source_of(source), source_of(reference or ""), brief=brief))
    claims, doubt = pd.DataFrame(rows, columns=list(_CLAIM_COLUMNS)).astype(_CLAIM_COLUMNS), ""
    if checker:
        asked = claims["entailment"].isna()
        pairs = list(zip(claims["evidence"][asked], map(_as_statement, claims["claim"][asked]), strict=True))
        scores = checker.scores(
            [*CONTROLS, *pairs], access, device, lambda share: progress(f"checking claims, {share:.0%} done")
        )
        claims.loc[asked, "entailment"], doubt = (
            np.array(scores[len(CONTROLS) :]),
            doubt_of(scores[: len(CONTROLS)]),
        )
    claims["support"] = _support(claims, checker)
    claims["flagged"] = (claims["rule"] != "") | ((claims["entailment"] < SUPPORTED) & (checker is not None))
    by_output = _by_output(claims, np.array(trivial, dtype=float), checker, restricted=access.restricted)
    return Checked(claims, by_output.assign(checker=checker.name if checker else "", checker_doubt=doubt))


def _rows(
    at: int, against: str, text: str, source: Source, words: int, *, brief: bool
) -> Iterator[dict[str, Any]]:
    """Describe each claim of a text. Its `entailment` is left open unless no model is needed to tell."""
    verbatim = {passage.text for passage in source.passages if not passage.speaker}
    for claim in claims_of(text):
        spelled = spelled_out(claim)
        content = content_of(tokens_of(spelled))
        evidence = spelled if spelled in verbatim else source.evidence(spelled, words)
        breach = None if spelled in verbatim else breach_of(spelled, source)
        new_words = sum(not source.speaks_of(word) for word in content)
        entailment = 1.0 if spelled in verbatim else math.nan if evidence else 0.0
        # A bare "12%" or "metformin" states nothing that a model could judge.
        if brief and not new_words and len(spelled.split()) <= _BARE_WORDS:
            entailment = 1.0
        yield {
            "output": at,
            "against": against,
            "claim": claim,
            "evidence": evidence,
            "rule": breach.rule if breach else "",
            "critical": bool(breach and breach.critical),
            "overlap": 1 - new_words / len(content),
            "new_words": new_words,
            "entailment": entailment,
        }


def _support(claims: pd.DataFrame, checker: Checker | None) -> pd.Series:
    """Join what the checker, the words and the rules say into one score from 0 to 1, by adding log-odds.

    The weights are round numbers, chosen on MTS-Dialog's training set and ACI-Bench's validation set.
    """
    said = (
        _ODDS_WITHOUT_CHECKER if checker is None else special.logit(claims["entailment"].clip(1e-4, 1 - 1e-4))
    )
    by_words = 4 * (1 - claims["overlap"]) + 0.75 * claims["new_words"]
    by_rules = 2 * (claims["rule"] != "") + 8 * claims["critical"]
    return pd.Series(special.expit((said - by_words - by_rules) / 2))


def _faults(claims: pd.DataFrame, checker: Checker | None) -> pd.Series:
    """Count what each claim adds to its source, in new words. Unlike support, this grows with how much.

    An entailment model rejects many sound claims of a dialogue, so it counts for less than a judge.
    """
    rejected = 0 if checker is None else (1 - claims["entailment"]) * (10 if checker.judge else 1)
    return claims["new_words"] + rejected + (claims["rule"] != "") + 4 * claims["critical"]


def _as_statement(claim: str) -> str:
    """Spell a claim out, with the subject that notes leave off."""
    statement = re.sub(r"(?i)\bendorses\b", "reports", spelled_out(claim))
    return re.sub(
        r"(?i)^(?:denies|reports|complains|admits)\b",
        lambda verb: f"The patient {verb[0].lower()}",
        statement,
    )


def _is_trivial(output: str, source: Source, reference: Source, *, brief: bool) -> bool:
    """Whether an output says too little of its source, or only copies it, so that it could make no error."""
    if brief:
        return not any(map(str.isalnum, output))
    said = set[str]().union(*(content_of(tokens_of(spelled_out(claim))) for claim in claims_of(output)))
    if _copies(output, source) and not _copies(" ".join(part.text for part in reference.passages), source):
        return True
    if reference.content:
        return len(said) < max(_LEAST_OF_REFERENCE * len(reference.content), 1)
    # With no reference to show what is left out, a refusal or boilerplate must not count as a note.
    least = min(_LEAST_OF_SOURCE * len(source.content), _ENOUGH_WORDS)
    return sum(map(source.speaks_of, said)) < max(least, 1)


def _copies(text: str, source: Source) -> bool:
    """Whether a text has nearly all of a dialogue or of a long document, word for word."""

    def runs(tokens: tuple[str, ...]) -> set[tuple[str, ...]]:
        words = tuple(token for token in tokens if token[0].isalnum())
        return {words[at : at + _RUN] for at in range(len(words) - _RUN + 1)}

    if not source.is_dialogue and len(source.tokens) < _SHORT_DOCUMENT:
        return False
    theirs = set[tuple[str, ...]]().union(*(runs(passage.tokens) for passage in source.passages))
    return len(theirs & runs(tokens_of(spelled_out(text)))) > _COPIED * len(theirs)


def _by_output(
    claims: pd.DataFrame, trivial: np.ndarray, checker: Checker | None, *, restricted: bool
) -> pd.DataFrame:
    def total(values: pd.Series, against: str) -> np.ndarray:
        counted = values[claims["against"] == against]
        sums = np.bincount(claims["output"][counted.index], counted.astype(float), len(trivial))
        return np.where(np.isnan(trivial), np.nan, sums)

    everything, unjudged = pd.Series(1, claims.index), claims["support"].isna()
    wanted = total(everything, "output")
    doubt = 1 - claims["support"]
    faults = total(_faults(claims, checker), "source")
    return pd.DataFrame(
        {
            "claims": total(everything, "source"),
            "unsupported_claims": total(claims["flagged"], "source"),
            "critical_error": np.minimum(total(claims["critical"], "source"), 1),
            "hallucination_score": faults / (faults + _HALFWAY_FAULTS),
            "reference_claims": wanted,
            "omitted_claims": total(claims["flagged"], "output"),
            "omission_score": total(doubt, "output") / np.where(wanted > 0, wanted, np.nan),
            "unjudged_claims": np.nan_to_num(total(unjudged, "source") + total(unjudged, "output")),
            "trivial": trivial,
            "flagged_claims": _listed(
                claims[claims["flagged"] & (not restricted)], len(trivial), _MOST_SHOWN
            ),
        }
    )


def _listed(claims: pd.DataFrame, outputs: int, most: int) -> list[str]:
    """Give each output's least supported claims as JSON: at most `most` of its own, and of its reference."""
    listed = {
        at: json.dumps(rows.groupby("against").head(most)[_SHOWN].to_numpy().tolist())
        for at, rows in claims.sort_values("support", kind="stable").groupby("output")
    }
    return [listed.get(at, "[]") for at in range(outputs)]


class FlaggedClaim(NamedTuple):
    """A flagged claim of an item. Its `support` is NaN if the checker gave no verdict."""

    item: str
    against: str
    claim: str
    evidence: str
    rule: str
    critical: bool
    support: float


def gravest_first(ids: Iterable[object], listed: pd.Series) -> list[FlaggedClaim]:
    """Read the items' lists of flagged claims. Critical ones lead, and an output's own before omissions."""
    flagged = (
        FlaggedClaim(str(item), *fields)
        for item, text in zip(ids, listed.fillna("[]"), strict=True)
        for fields in json.loads(text)
    )
    return sorted(
        flagged, key=lambda one: (not one.critical, one.against != "source", np.nan_to_num(one.support), one)
    )
