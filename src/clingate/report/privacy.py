"""The privacy statement of a candidate: what is guaranteed, what was attacked, and what was not."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from clingate.core.scorecard import Cell, Guarantee, SystemInfo
from clingate.report import views
from clingate.report.labels import capitalised
from clingate.report.views import Section


@dataclass(frozen=True)
class Attack:
    """An attack that gave a result. `control` is how it did against a leak that was planted for it.

    A leak is `not counted` if it tests another form of the attack than the candidate met.
    """

    title: str
    knowledge: str
    results: Sequence[Cell]
    control: Literal["caught", "missed", "none", "not counted"]


@dataclass(frozen=True)
class Statement:
    """What is known of one candidate's privacy.

    The guarantee is `refuted` if an audit found more than the epsilon that was claimed. `others` are results
    that come from no attack, such as missed identifiers.
    """

    system: str
    technology: str
    promise: str
    guarantee: Guarantee | None
    refuted: bool
    attacks: Sequence[Attack]
    others: Sequence[Cell]
    untried: Sequence[str]


def statements(section: Section) -> list[Statement]:
    """Make a statement for each candidate that has a cell on privacy."""
    systems = {system.name: system for system in section.info.systems}
    return [
        _statement(section, systems.get(name) or SystemInfo(name=name, role="candidate"), on_privacy)
        for name, cells in section.candidates.items()
        if (on_privacy := [cell for cell in cells if cell.dimension == "privacy"])
    ]


def whereabouts(section: Section) -> str:
    """Say where the data went, as far as clingate can know."""
    if section.info.data is None:
        return "The data was not read."
    if section.info.data.sensitivity != "restricted":
        return "The data is open or simulated, so no limit was put on where it could be sent."
    unseen = "clingate cannot see what a system's own code does with it."
    if section.card.provenance.get("cluster"):
        unseen = f"The work was shared with a cluster, whose machines read the data. {unseen}"
    if servers := section.card.provenance.get("remote servers"):
        return f"The suite permits restricted data to be sent to {servers}. {unseen}"
    if servers is None and any(system.run for system in section.info.systems):
        return f"The scorecard does not record which servers could be sent the data. {unseen}"
    return f"No model server off this machine could be sent the data. {unseen}"


def _statement(section: Section, system: SystemInfo, cells: Sequence[Cell]) -> Statement:
    about, guarantee = section.info.about, system.guarantee
    by_attack = views.grouped((cell for cell in cells if cell.attack), lambda cell: cell.attack or "")
    ran = {name: valued for name, group in by_attack.items() if (valued := [*filter(views.has_value, group)])}
    audits = [cell for cell in cells if section.kind(cell) == "audit" and views.has_value(cell)]
    untried = [f"{threat}." for threat, attacks in about.threats.items() if not ran.keys() & set(attacks)]
    if not about.threats:
        untried.append("Any attack that is not listed above. The task does not say which others matter.")
    # Only a training by DP-SGD can be audited.
    if guarantee and guarantee.steps is not None and not audits:
        untried.append("An audit of the claimed epsilon.")
    for name, tried in by_attack.items():
        # An attack that could not be tried is among the threats already.
        if name not in ran and not all(cell.unavailable for cell in tried):
            title, _ = _described(section, name)
            untried.append(f"{title} gave no result. {tried[0].note or tried[0].reason}")
    return Statement(
        system=system.name,
        technology=(about.technology or "A system") + _protection(guarantee),
        promise=about.promise,
        guarantee=guarantee,
        refuted=guarantee is not None and any((cell.value or 0) > guarantee.claimed for cell in audits),
        attacks=[_attack(section, name, results) for name, results in ran.items()],
        others=[
            cell
            for cell in cells
            if not cell.attack and (section.kind(cell) != "budget" or views.is_breach(cell))
        ],
        untried=untried,
    )


def _protection(guarantee: Guarantee | None) -> str:
    if guarantee is None:
        return ""
    return " with differential privacy" if guarantee.accountant else " with declared differential privacy"


def _attack(section: Section, name: str, results: Sequence[Cell]) -> Attack:
    # Its gates, or else its results for the whole. The rest are in the scenario's tables.
    shown = [cell for cell in results if cell.policy] or [cell for cell in results if cell.slice is None]
    outcomes = {cell.control for cell in section.cells if cell.attack == name and cell.control}
    # A control counts only if it met the same form of the attack.
    if not outcomes or any(cell.untested for cell in results):
        return Attack(*_described(section, name), shown, "not counted" if outcomes else "none")
    return Attack(*_described(section, name), shown, "missed" if "missed" in outcomes else "caught")


def _described(section: Section, attack: str) -> tuple[str, str]:
    unknown = capitalised(attack), "What the attacker had is not recorded."
    return section.info.about.attacks.get(attack, unknown)
