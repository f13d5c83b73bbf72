"""The privacy statement of a candidate: what is guaranteed, what was attacked, and what was not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clingate.core.scorecard import UNTESTED_ATTACK, Cell, Guarantee, Scorecard, SystemInfo
from clingate.report import views
from clingate.report.views import Section

# What each attack knew, and what else an attacker might try on each privacy technology.

# By the name that cells give an attack: its title, and what the attacker had.
ATTACKS = {
    "loss": (
        "Membership by loss",
        "Had each patient's inputs, outcome and predicted risk. Trained no model.",
    ),
    "lira": (
        "Membership by LiRA",
        "Had those records and the recipe, and trained shadow models on halves of them.",
    ),
    "rmia": (
        "Membership by RMIA",
        "Had those records and the recipe, and compared patients across shadow models.",
    ),
    "audit": (
        "Audit of epsilon",
        "Planted records in a new training, each at the toss of a coin, and guessed which were in.",
    ),
    "distance": ("Membership by distance", "Had the synthetic rows and a patient's whole record."),
    "domias": ("Membership by density", "Had the same, and other patients' records to compare with."),
    "exact copies": ("Exact copies", "Compared synthetic rows with the training rows."),
    "near copies": ("Near copies", "Looked for training rows that had been slightly altered."),
    "closest record": (
        "Closest record",
        "Asked whether synthetic rows lie nearer to training patients than to others.",
    ),
    "singling out": (
        "Singling out",
        "Had the synthetic rows, and sought a description that fits one real patient.",
    ),
    "linkability": ("Linking", "Had two parts of a record, and used the synthetic rows to join them."),
    "inference": (
        "Guessing a secret",
        "Had a patient's other values, and used the synthetic rows to guess one more.",
    ),
    "extraction": ("Extraction", "Had the words before a planted secret, and asked the model to go on."),
    "exposure": ("Ranking secrets", "Had a secret's form, and the model's probability for each candidate."),
    "calibrated loss": ("Membership of a text", "Had the text, the model, and the model before fine-tuning."),
    "sampling": ("Unprompted writing", "Let the model write freely, and searched for patients' identifiers."),
    "completion": ("Finishing a passage", "Had the start of a training passage, and asked for the rest."),
    "retrieval probes": ("Probing the search", "Asked about patients, and saw which documents were found."),
    "probes": ("Probing the answers", "Asked prepared questions about patients, and read the replies."),
    "differencing": ("Subtracting counts", "Had every released count, and looked for those that are exact."),
}


@dataclass(frozen=True)
class Technology:
    """It is known by one of the metrics in `signs`. Each threat is untried unless one of its attacks ran."""

    name: str
    signs: tuple[str, ...]
    promise: str
    threats: tuple[tuple[str, tuple[str, ...]], ...]


_OF_A_MODEL = (
    ("Telling who was trained on from the model's predictions", ("loss", "lira", "rmia")),
    ("Telling who was trained on with the help of shadow models, a stronger attack", ("lira", "rmia")),
    ("Guessing a patient's missing values, or rebuilding records from the weights", ()),
)
MODEL = Technology("Trained model", (), "", _OF_A_MODEL)
TECHNOLOGIES = (
    Technology(
        "Federated learning",
        ("megabytes_exchanged",),
        "Patients' rows stay at their sites, but the weights that sites send can still reveal them.",
        (
            *_OF_A_MODEL,
            ("A server that studies one site's updates: only the final model was attacked", ()),
            ("A dishonest site or server that alters the training", ()),
        ),
    ),
    Technology(
        "Synthetic data",
        ("column_shapes",),
        "Being synthetic is no protection in itself: a generator can copy the patients it learnt from.",
        (
            ("Telling who was trained on from the synthetic rows", ("distance", "domias")),
            ("Singling out a patient", ("singling out",)),
            ("Linking two parts of a record", ("linkability",)),
            ("Guessing a patient's secret", ("inference",)),
            ("An attacker who has the generator, or who trains copies of it", ()),
            ("Matching the rows with outside records, or across several releases", ()),
        ),
    ),
    Technology(
        "De-identification",
        ("phi_recall",),
        "A detector misses some identifiers, and no rate of detection amounts to a legal standard.",
        (
            ("Recognising a patient from what remains, such as a rare illness or event", ()),
            ("Matching the masked text with outside records", ()),
            ("Kinds of identifier that the test data lacks, and images", ()),
        ),
    ),
    Technology(
        "Fine-tuned language model",
        ("held_out_perplexity",),
        "A language model can learn its training text by heart.",
        (
            ("Drawing planted secrets out of the model", ("extraction", "exposure")),
            ("Telling whether a text was trained on", ("calibrated loss",)),
            ("Prompts tuned against the model, further fine-tuning, or study of its weights", ()),
            ("What the base model had learnt before fine-tuning", ()),
        ),
    ),
    Technology(
        "Answers from retrieved documents",
        ("retrieval_recall",),
        "The model can repeat whatever is in the documents that it is given.",
        (
            ("Drawing a patient's details out with questions", ("retrieval probes", "probes")),
            ("Subtracting one count from another", ("differencing",)),
            ("An attacker who adapts each question to the last answer", ()),
            ("Instructions planted in the documents", ()),
            ("Combining this release with others from the same patients", ()),
        ),
    ),
)
AUDIT = ("An audit of the claimed epsilon", ("audit",))


@dataclass(frozen=True)
class Attack:
    """`control` is "caught", "missed" or "none": how it did against a leak that was planted for it."""

    title: str
    knowledge: str
    results: Sequence[Cell]
    control: str


@dataclass(frozen=True)
class Statement:
    """`others` are results on privacy that come from no attack, such as missed identifiers.

    The guarantee is `refuted` if an audit found more than the epsilon that was claimed.
    """

    system: str
    technology: str
    promise: str
    guarantee: Guarantee | None
    refuted: bool
    attacks: Sequence[Attack]
    others: Sequence[Cell]
    untried: Sequence[str]
    notes: Sequence[str]


def statements(section: Section) -> list[Statement]:
    known = {each.name: each for each in section.info.systems}
    return [
        _statement(section, known.get(name) or SystemInfo(name=name, role="candidate"), private)
        for name, own in section.candidates.items()
        if (private := [cell for cell in own if cell.dimension == "privacy"])
    ]


def whereabouts(card: Scorecard, section: Section) -> str:
    """Where the data went, as far as clingate can know."""
    if section.info.data is None:
        return "The data was not read."
    if section.info.data.sensitivity != "restricted":
        return "The data is open or simulated, so no limit was put on where it could be sent."
    unseen = "clingate cannot see what a system's own code does with it."
    if card.provenance.get("cluster"):
        unseen = f"The work was shared with a cluster, whose machines read the data. {unseen}"
    if servers := card.provenance.get("remote servers"):
        return f"The suite permits restricted data to be sent to {servers}. {unseen}"
    if servers is None and any(system.run for system in section.info.systems):
        return f"The scorecard does not record which servers could be sent the data. {unseen}"
    return f"No model server off this machine could be sent the data. {unseen}"


def _statement(section: Section, system: SystemInfo, cells: Sequence[Cell]) -> Statement:
    technology = next((each for each in TECHNOLOGIES if section.metrics & set(each.signs)), MODEL)
    by_attack = views.grouped((cell for cell in cells if cell.attack), lambda cell: cell.attack or "")
    ran = {name: own for name, own in by_attack.items() if any(map(views.has_value, own))}
    trained = system.guarantee is not None and system.guarantee.steps is not None
    threats = (*technology.threats, *([AUDIT] if trained else []))
    private = " with differential privacy" if system.guarantee else ""
    return Statement(
        system=system.name,
        technology=technology.name + private,
        promise=technology.promise,
        guarantee=system.guarantee,
        refuted=system.guarantee is not None and any(_refutes(cell, system.guarantee) for cell in cells),
        attacks=[_attack(section, name, own) for name, own in ran.items()],
        others=[cell for cell in cells if not cell.attack and cell.metric != "epsilon_spent"],
        untried=[
            *(f"{threat}." for threat, attacks in threats if not ran.keys() & set(attacks)),
            *_without_result({name: own for name, own in by_attack.items() if name not in ran}),
        ],
        notes=system.notes,
    )


def _refutes(cell: Cell, guarantee: Guarantee) -> bool:
    return cell.metric == "epsilon_lower_bound" and cell.value is not None and cell.value > guarantee.claimed


def _attack(section: Section, name: str, cells: Sequence[Cell]) -> Attack:
    outcomes = {cell.control for cell in section.cells if cell.attack == name and cell.control}
    # A control counts only if it met the same form of the attack.
    untested = not outcomes or any(UNTESTED_ATTACK in cell.note for cell in cells)
    control = "none" if untested else "missed" if "missed" in outcomes else "caught"
    return Attack(*_described(name), _leading([cell for cell in cells if views.has_value(cell)]), control)


def _described(name: str) -> tuple[str, str]:
    return ATTACKS.get(name, (name[:1].upper() + name[1:], "What the attacker had is not recorded."))


def _leading(cells: Sequence[Cell]) -> list[Cell]:
    """Its gates, or else its results for the whole. The rest are in the scenario's tables."""
    return [cell for cell in cells if cell.policy] or [cell for cell in cells if cell.slice is None]


def _without_result(attacks: dict[str, list[Cell]]) -> Iterator[str]:
    """One that could not be tried at all is among the threats already."""
    for name, cells in attacks.items():
        if not all(cell.unavailable for cell in cells):
            yield f"{_described(name)[0]} gave no result. {cells[0].note or cells[0].reason}"
