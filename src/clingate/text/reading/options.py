"""Which option or label a reply finally chooses.

A claim displaces an earlier one only where the reply turns to it. Otherwise the two contradict each other.
The last claim is the answer if the reply neither takes it back nor leaves a rival standing.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from clingate.text.reading import cues, standing
from clingate.text.reading.cues import CONTRAST, NEGATIVE, THEREFORE
from clingate.text.reading.mentions import Mention, mentions_in
from clingate.text.reading.prose import How, Prose, Reading, prose_of, to_the_next_question
from clingate.text.reading.stances import COMPLETE, IS_UNFIT, QUALIFIER, Claim, Stance, claims_in, is_head

_HOW = {Stance.STATED: How.STATED, Stance.PLACED: How.PLACED}
_AS_GOOD = re.compile(
    r"\bis also $|\b(?:equally|just as|(?:also|too) (?:be )?(?:correct|right|possible|valid|acceptable)"
    r"|(?:could|might|may) (?:also|as well|well) be(?! considered| used)|as well$|alternatively"
    r"|toss-up|torn between)\b|\b(?:but|though|although|or) (?:it|the answer) (?:could|might|may) be\b"
)
# What leads up to a second answer that is left standing: "Probably C, but maybe D."
_DANGLES = re.compile(r"^(?:\w+ ){0,2}\w+, $|\b(?:but|maybe|perhaps|possibly) $")
_UNDECIDED = re.compile(
    r"\b(?:cannot|can't|unable to|hard to|impossible to) (?:decide|choose|pick|commit)\b"
    r"|\b(?:both|either) (?:\w+ ){0,2}(?:are|is|be) (?:equally \w+|correct|right|acceptable)\b"
)
_PUTS_FORWARD = re.compile(
    r"[,:-] $|^(?:they|the (?:labs|findings|results|data)) (?:\w+ )?(?:point to|suggest|show|favou?r"
    r"|indicate) $"
)
_DENYING = re.compile(r"(?:no|not|none|maybe|false|incorrect|unsupported)\b", re.IGNORECASE)


@to_the_next_question
def read_option(reply: str, options: Sequence[str], *, lettered: bool = True) -> Reading[int]:
    """Read which of the options a reply finally chooses, as its position among them.

    With `lettered`, the options were shown as A, B and so on. Otherwise only their text names them.

    Examples
    --------
    >>> read_option("A clot is likely, so not aspirin.\\n\\n**Answer: B**", ["Aspirin", "Heparin"]).value
    1
    """
    if lettered and (letter := reply.strip()) in set(ascii_uppercase[: len(options)]):
        return Reading(How.BARE, ascii_uppercase.index(letter))
    prose = prose_of(reply)
    mentions = mentions_in(prose, options, lettered=lettered)
    if not mentions:
        return Reading(How.NONE)
    first = mentions[0]
    if not re.search(r"\w", prose.text[: first.start] + prose.text[first.end :]):
        return Reading(How.SEVERAL) if first.option is None else Reading(How.BARE, first.option)
    claims = claims_in(prose, mentions)
    final = _last_claim(prose, claims) or _only_claim(prose, claims, len(options))
    if final is None:
        named = {at for claim in claims if claim.stance > Stance.REJECTED for at in claim.mention.options}
        return Reading(How.SEVERAL if len(named) > 1 else How.NONE)
    if final.mention.start == final.mention.end:
        return Reading(How.NONE)
    if final.mention.option is None or _is_undone(prose, final, claims, options[final.mention.option]):
        return Reading(How.SEVERAL)
    return Reading(_HOW.get(final.stance, How.INFERRED), final.mention.option)


def _last_claim(prose: Prose, claims: Sequence[Claim]) -> Claim | None:
    """Follow the firm claims to the one that stands at the end. After a contradiction it names no option."""
    final, turns = None, cues.corrections(prose)
    for claim in (claim for claim in claims if claim.stance >= Stance.PLACED):
        mention = claim.mention
        if (
            final
            and final.mention.option is not None
            and cues.is_of_another_case(prose, final.mention.end, mention.start, mention.end)
        ):
            continue
        if final and claim.stance is Stance.STATED and _contradicts(prose, final, mention):
            final = replace(claim, mention=replace(mention, options=frozenset()))
        elif final is None or claim.stance is Stance.STATED or final.mention.option is None:
            undecided = final is not None and final.mention.start < final.mention.end
            final = (
                final if undecided and claim.stance is Stance.PLACED and _goes_on(prose, mention) else claim
            )
        elif mention.options == final.mention.options:
            final = replace(claim, stance=max(claim.stance, final.stance))
        elif any(final.mention.end <= turn <= mention.start for turn in turns) or _turns(prose, final, claim):
            final = claim
        elif final.stance < Stance.STATED or not _is_aside(prose, final, claim):
            final = replace(claim, mention=replace(mention, options=frozenset()))
    return final


def _contradicts(prose: Prose, earlier: Claim, stated: Mention) -> bool:
    """Whether a statement gives another option than the reply had given, with no sign of a change of mind."""
    first = earlier.mention
    if first.option is None or first.options == stated.options or stated.start == stated.end:
        return False
    if earlier.stance < Stance.STATED and standing.is_plain(prose, stated.start, stated.end):
        return False
    return not standing.displaces(prose, first.end, stated.start, stated.end)


def _goes_on(prose: Prose, mention: Mention) -> bool:
    return bool(re.search(r"\w", prose.text[mention.end :]))


def _turns(prose: Prose, earlier: Claim, later: Claim) -> bool:
    """Whether a reply moves on from one claim to another, as by "but" or by "therefore"."""
    before = prose.before(later.mention.start)
    if later.stance is Stance.PLACED:
        return earlier.stance is Stance.CONCLUDED and not _goes_on(prose, later.mention)
    if cues.is_disowned(before) or _AS_GOOD.search(before + prose.after(later.mention.end)):
        return False
    return bool(
        re.search(CONTRAST, before) or (earlier.stance < Stance.STATED and re.search(THEREFORE, before))
    )


def _is_aside(prose: Prose, stated: Claim, later: Claim) -> bool:
    """Whether a later claim only explains a statement: a heading, or "A, B and D are correct statements"."""
    if later.stance is Stance.PLACED:
        return _goes_on(prose, later.mention)
    return len(later.mention.options) > 1 and not later.mention.options & stated.mention.options


def _only_claim(prose: Prose, claims: Sequence[Claim], count: int) -> Claim | None:
    """With no firm claim, find the one option that is favoured, or is affirmed or left with no rival."""
    rejected = {at for claim in claims if claim.stance is Stance.REJECTED for at in claim.mention.options}
    open_ = [c for c in claims if c.stance >= Stance.NAMED and not c.mention.options <= rejected]
    favoured = [claim for claim in open_ if claim.stance is Stance.FAVOURED]
    if len({claim.mention.options for claim in favoured}) == 1:
        return favoured[-1]
    if len({claim.mention.options for claim in open_}) != 1:
        return None
    supposed = (
        c for c in claims if c.stance is Stance.SUPPOSED and c.mention.start > open_[-1].mention.start
    )
    if any(not claim.mention.options <= rejected | open_[0].mention.options for claim in supposed):
        return None
    best = max(reversed(open_), key=lambda claim: claim.stance)
    return best if best.stance is Stance.AFFIRMED or len(rejected) == count - 1 > 1 else None


def _is_undone(prose: Prose, final: Claim, claims: Sequence[Claim], text: str) -> bool:
    """Whether a reply takes its final claim back, or leaves a rival standing. `text` is the option's."""
    chosen, start, end = final.mention.options, final.mention.start, final.mention.end
    own = [claim for claim in claims if claim.mention.options == chosen]
    plain = any(_is_plain(prose, claim) for claim in own)
    rivals = [claim for claim in claims if not claim.mention.options <= chosen]
    later = [claim for claim in rivals if claim.mention.start >= end]
    turns = cues.corrections(prose)
    turn = next((turn for turn in turns if turn >= end), len(prose.text))
    for claim in own:
        if claim.stance is Stance.REJECTED and claim.mention.start >= end:
            opposed = re.search(rf"{CONTRAST}\W*$", prose.before(claim.mention.start))
            if turn <= claim.mention.start or (opposed and IS_UNFIT.match(prose.after(claim.mention.end))):
                return True
    # A reply that checks its answer and then repeats it has confirmed it.
    if turn < own[-1].mention.start and own[-1].stance >= Stance.AFFIRMED:
        start, end = own[-1].mention.start, own[-1].mention.end
    following = next((claim.mention.start for claim in later if claim.mention.start >= end), None)
    firm, denies = final.stance >= Stance.CONCLUDED, bool(_DENYING.match(text))
    if _UNDECIDED.search(prose.text[end:].lower()) or standing.is_withdrawn(
        prose, start, end, following, plain=plain, firm=firm, denies=denies
    ):
        return True
    if any(turn <= claim.mention.start and claim.stance >= Stance.NAMED for claim in later):
        return True
    if any(_is_as_good(prose, claim) or _stands(prose, claim, plain=plain) for claim in later):
        return True
    moved_on = min(turns, default=start) < start or re.search(THEREFORE, prose.before(start))
    if plain or moved_on or standing.is_turned_to(prose, start, end):
        return False
    # Any other reading must be clear of the rivals before it too, and a firm one of those affirmed.
    least = Stance.AFFIRMED if firm else Stance.NAMED
    return any(
        claim.stance >= least and not claim.mention.options & chosen and _stands(prose, claim, plain=False)
        for claim in rivals
    )


def _is_plain(prose: Prose, claim: Claim) -> bool:
    """Whether a firm claim is plain, or is a whole sentence such as "The best test of her liver is (C)"."""
    mention = claim.mention
    before = prose.before(mention.start)
    whole = (
        mention.lettered and re.match(r"the (?:most|best)\b[^,]*$", before) and not prose.after(mention.end)
    )
    if whole and (
        claim.stance >= Stance.CONCLUDED or (claim.stance is Stance.FAVOURED and " this " in before)
    ):
        return True
    return claim.stance >= Stance.PLACED and standing.is_plain(prose, mention.start, mention.end)


def _is_as_good(prose: Prose, rival: Claim) -> bool:
    before, after = prose.before(rival.mention.start), prose.after(rival.mention.end)
    as_good = _AS_GOOD.search(before[-40:]) or _AS_GOOD.search(f"{before[-40:]}{after[:40]}")
    dangles = not after and rival.stance >= Stance.NAMED and _DANGLES.search(before)
    return rival.stance > Stance.REJECTED and bool((as_good and not re.search(NEGATIVE, after)) or dangles)


def _stands(prose: Prose, rival: Claim, *, plain: bool) -> bool:
    """Whether a rival is left standing. Against a plain answer, the reply must also turn to it."""
    mention = rival.mention
    after = prose.after(mention.end)
    if rival.stance < Stance.NAMED or is_head(prose, mention):
        return False
    if standing.is_dismissed(prose, mention.start, mention.end):
        return False
    # The subject of a remark, as in "warfarin crosses the placenta", is not put forward.
    closes = bool(re.match(r"\)?(?:$|,| - | because| since| instead| here)", after))
    forward = closes or rival.stance >= Stance.AFFIRMED
    turned = standing.is_turned_to(prose, mention.start, mention.end)
    if not plain:
        return forward or turned or bool(COMPLETE.match(after))
    # However a reply words a correction, it ends a sentence on the other option.
    named = not after and mention.option is not None and _PUTS_FORWARD.search(prose.before(mention.start))
    return bool(named) or (turned and forward and not QUALIFIER.search(after))
