"""Whether a possible answer stands: the reply asserts it of this case, and does not go on to undo it.

An answer is *plain* if every word around it is on a short list, as in "The final answer is C". It falls only
if the reply takes it back or turns to a rival. Any other may have a role that no rule knows, so it also falls
to a sign of doubt, and to any rival that the reply does not dismiss.
"""

import re
from collections.abc import Iterator, Sequence, Set

from clingate.text.reading import cues
from clingate.text.reading.cues import CONTRAST, CORRECTION, NEGATIVE, THEREFORE, UNFIT
from clingate.text.reading.prose import Prose, Span

_PLAIN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the this that it s i d m ll we my our her his patient case question here is are be would will "
        "must to of for with as at and has answer ans final correct right best single most likely probably "
        "appropriate accurate option choice letter response verdict conclusion decision label result value "
        "total score diagnosis short bottom line choose pick select say go think believe get about roughly "
        "approximately calculated estimated computed corrected revised sure yes then clearly definitely "
        "appears seems suggest suggests indicate indicates support supports point points favor favors "
        "consistent study data evidence results findings presentation next step management treatment cause "
        "explanation mechanism comes works out gives yields formula equation values inputs these "
        "classification",
    )
)
_REASON = r"\b(?:because|since|as(?! an? )|which|given|due to|based on)\b"
# An opening phrase that only says what the answer rests on, or that it is of this case.
_GROUNDS = re.compile(
    r"^\W*(?:(?:based on|given|because|since|after (?:review|weigh|consider)\w+|putting|taking)\b.*|(?:in|for"
    r"|from|with|using|of|among) (?:this|these|the (?:\w+ )?(?:options|choices|information"
    r"|abstract))\b[^,]*),"
)
_TURN = r"\b(?:but|however|yet(?= \w|,)|nevertheless|nonetheless|that said|even so|except that)\b"
_TURN += r"|^\W*(?:still|instead|unfortunately|in (?:fact|reality|truth)),|, though(?=,|$)"
_NEW_CLAUSE = re.compile(rf"{_TURN}|{THEREFORE}(?! far)|{CORRECTION}")
# After an answer, these words confine it to some case.
_SCOPE = re.compile(r"\W*(?:for|in|with|when|before|at|under|using|assuming|only|provided|from|per)\b")
_OF_A_RESULT = (
    r"(?:answer|result|value|total|sum|score|estimate|figure|reading|calculation|guess|choice|pick|impression"
    r"|output)"
)
_PEOPLE = (
    r"(?:you|someone|colleague|friend|resident|student|intern|tutor|instructor|professor|(?:one|some|other"
    r"|many|another) (?:sources?|models?)|(?:text)?books?|question banks?|answer key|website|online \w+|app)"
)
# Whoever else says a thing, it is hearsay.
_HEARSAY = (
    r"\b(?!(?:i|we|d|ll|to|it|would|will|\w+ly|still|data|results?|evidence|abstract|study|trial|authors|note"
    r"|notes|passage|text|document|source|context|report|guidelines?|formula|record|summary|chart|article"
    r"|paper|policy|protocol|patient|s?he|should|can|must|\d+)\b)\w+ (?:would )?(?:says?"
    r"|said|claims|claimed|told|wrote|believes|thinks|votes?|argues?|insists)"
)
# In the answer's own clause, these give it as an example, as unreal, as another's, or as an earlier one.
_NOT_ASSERTED = re.compile(
    r"\b(?:for (?:example|instance)|e\.g|such as|illustrat(?:ion|ive)|hypothe\w*(?:cally|cal|[sz]ed)"
    r"|schema|template|(?:this|following|the) format(?! (?:of )?[mdy]+[/-])|looks? like this"
    r"|(?:values?|something|answers?) like$"
    r"|(?:worked|an?|the) example(?! of)|^example|suppos(?:e|ing)|imagine|pretend|let's say"
    r"|(?:would|could|might|may)(?:'ve| have) (?:been|\w+ed|got|gotten|said|given|gone|come|chosen)"
    r"|(?<!be )(?<!is )(?<!are )used to|so far|subtotal"
    r"|(?:last|previous|prior|earlier) (?:time|visit|admission)|erroneously|mistakenly|incorrectly|wrongly"
    r"|^to (?:say|answer|choose|pick)$"
    r"|(?:people|readers|students|some|many) (?:will|would|might|may|often)"
    r"|(?:most|many|some) [\w-]+s (?:choose|pick|select)"
    r"|(?:was|were) (?:about|going|thought|believed|said) to|(?:love|like|easy|want|wanted) to (?:say|pick"
    rf"|choose|answer)|{_HEARSAY}|{_PEOPLE}(?: \w+)? (?:got(?! it)|gives?|gave|chose|picked|selected|lists?"
    rf"|calculated|suggest\w*|answered|reports?|mention\w+|propos\w+|thought|expected|entered)|{_PEOPLE}'s"
    r"|(?:previous|prior|earlier|old|original|intermediate|preliminary|provisional|draft|partial|naive"
    rf"|sample) (?:\w+ )?{_OF_A_RESULT}|(?:your|their) (?:answer|choice|pick|guess|estimate|figure"
    r"|calculation)|(?:previous|last|other|another|different|similar) question)\b"
)
# "... that the answer is C" is asserted only after words such as these.
_EMBEDS = re.compile(rf" (?:that (?:the|my)|whose) (?:\w+ )?{_OF_A_RESULT}\b| that $")
_VOUCHES = re.compile(
    r"(?:\b(?:(?:show|indicate|suggest|mean|confirm|reveal|follow|demonstrate|support)(?:s|ing)?|implies"
    r"|imply"
    r"|tells us|clear|evident|apparent|likely|confident|sure|appears|seems|is|so)|\b(?:i|we|authors|study"
    r"|(?:reasonable|safe|fair|me|us) to)(?:'d)?(?: can| would| \w+ly| therefore)* \w+"
    r"|\bbe (?:concluded|seen)"
    r"|^ ?(?:conclude|say|see))$"
)
# The same, where they open its sentence or follow it.
_SETTING = re.compile(
    r"\W*(?:(?:purely|just|only) )?(?:for (?:example|instance)(?! \w)"
    r"|for (?:illustration|reference|comparison)|hypothetically"
    r"|suppos(?:e|ing)|imagine|previously(?! healthy)|formerly|historically|yesterday"
    r"|last (?:year|month|week|time)"
    r"|(?:(?:as|in|to) (?:\w+ ){0,2})?(?:example|illustrat\w+|placeholder)|or so i|in theory|on paper"
    r"|(?:for|in|with) an? (?:hypothetical|imaginary|standard|average)(?= [^,]*,)(?!.* (?:this|her|him)\b)"
    r"|.*\b(?:placeholder|made-up|dummy|invented)|(?:in|for|on|from) [^,]* (?:before|earlier|previously)(?=,)"
    r"|(?:at|from|on) (?:\w+ )?(?:last|previous|prior|earlier) (?:visit|admission)|(?:\w+ ){1,3}ago"
    rf"|according to (?:\w+ ){{0,2}}(?:{_PEOPLE}|introduction|background|title))\b"
)
_ANAPHOR = r"\b(?:(?:that|this|it|which)(?: (?:\w+ )?" + _OF_A_RESULT + r"| option| number| one)?|the above)"
_IT_IS = (
    rf"{_ANAPHOR}(?:'s| is| was| would be| seems| looks| should be| turns out to be) (?:\w+ly |just |now )?"
)
_DISAVOWAL = re.compile(
    rf"{_IT_IS}(?:off\b|outdated|obsolete|discarded|ignored|(?:an?|the) (?:\w+ )?(?:trap|typo|distractor"
    r"|placeholder)\b(?! to| question)|(?:(?<=just )an|only an|a made-up) (?:example|illustration)"
    rf"|not (?:my|the|this|her|his) (?:[\w']+ )?{_OF_A_RESULT}"
    r"|for (?:an?|the) (?:other|different|wrong)|for another)"
    r"|(?:\bis|'s) what (?:\w+ ){0,2}(?:would|i'd)"
    # An answer such as "no" may be explained in these words.
    rf"|(?P<denial>{_IT_IS}(?:(?:wrong|incorrect|implausible|impossible|misleading"
    r"|an? (?:mistake|error))(?! to\b)|no longer"
    rf"|not (?:right|correct|it|true|supported|valid|what|the case)\b)|{_ANAPHOR} (?:can't|cannot|isn't"
    rf"|wasn't) (?:be )?(?:\w+ly )?(?:right|correct|true|supported|the case)|{_ANAPHOR} (?:does(?: not|n't)"
    r"|no longer) (?:fit|work|hold|apply)\b(?! for| in| to)|(?:not|n't) (?:bear|support|back) (?:it|that"
    r"|this)\b)"
    r"|\b(?:contradict|refute|exclude|overturn|disprove)s? (?:that|this|it)(?! \w)"
    r"|\brules? (?:that|this|it) out|\b(?:that|this|i) use[ds] the wrong"
)
_RETRACTION = re.compile(
    rf"\b(?:my {_OF_A_RESULT}|{_OF_A_RESULT} above|above {_OF_A_RESULT}) (?:is|was) (?:\w+ly )?{UNFIT}"
)
# These take an answer back however far on they come.
_RECANTING = re.compile(
    r"\bi(?:'m| am)? (?:disagree|retract|withdraw|take (?:that|it) back|no longer|not convinced|(?:do not"
    r"|don't|can't|cannot|won't|wouldn't) (?:\w+ly )?(?:agree|trust|endorse|stand"
    r"|believe (?:it|that)(?! \w)))"
    r"|\bscratch that|\b(?:disregard|ignore) (?:that|this|it|my|the above)|\bnever ?mind"
    rf"|\b(?:do not|don't) (?:use|trust|rely on) (?:it|that|this)(?: number| {_OF_A_RESULT})?(?! \w)"
)
_UNABLE = (
    r"\b(?:cannot|can't|can not|couldn't|won't|unable to|not able to|n't been able to|impossible to"
    r"|not possible to|no way to|hard to|rather not|decline to|not going to) (?:\w+ ){0,2}?"
)
_ANSWERING = r"(?:determin|calculat|comput|answer|decid|choos|pick|say|tell|commit)\w*"
_GIVING = r"(?:giv|provid|report|select|scor|confirm|verif|complet)\w*"
_MATERIAL = r"(?:question|note|abstract|vignette|stem|options|case|passage)"
# Declining to give the answer itself, and asking for the question.
_REFUSAL = re.compile(
    rf"(?:\bi(?:'m|'d| am| have)?|\banswer(?: is|:)?|\bit(?:'s| is)?|^) ?(?:\w+ly )?{_UNABLE}"
    rf"(?:{_ANSWERING}(?: you)?(?= ?(?:[.,;!]|\n|$)| (?:it|that|this|which|between|without)\b)"
    rf"|(?:{_ANSWERING}|{_GIVING})(?: you| to)? (?:an?|the|any) (?:[\w']+ )?(?:{_OF_A_RESULT}|one|number"
    r"|option)\b)"
    r"|\b(?:please|once you|until you|could you|can you) (?:\w+ )?(?:(?:re)?send|share|paste|provide|post)"
    rf" (?:me )?(?:the|your) (?:[\w']+ )?{_MATERIAL}|\bi have no idea"
)
# Any sign that the reply lacks what it needs.
_DOUBT = re.compile(
    rf"{_UNABLE}(?:{_ANSWERING}|{_GIVING}|see\b)|\b(?:insufficient"
    r"|(?:not|n't)(?: \w+)? enough) (?:\w+ )?(?:information"
    r"|data|detail)|\b(?:don't|do not) (?:know|have|see)|\bnone of (?:the (?!other|remaining)|these|them)"
    r"|\bi(?:'d|'ll| would| will)? (?:\w+ )?(?:need|require|want)(?! to\b(?! know| see))|\bneed more"
    r"|\b(?:calculation|tool) failed|\bi(?: have not| haven't|'ve not)\b"
    r"|\b(?:is|are|was|were) (?:missing|incomplete|unavailable|unknown|needed (?:to|before|first))"
    r"|(?:\bnot|n't) (?:been )?(?:available|provided|attached|included|given|recorded|stated|reported"
    r"|in the note"
    r"|sure|certain)|\b(?:it|that|this|answer|step) depends|\b(?:please|once you|could you|can you) (?:\w+ )?"
    r"(?:send|share|paste|provide|post|give|tell|clarify|confirm)"
    r"|(?:^|(?<=[.!\n]) ?)(?:send|share|paste|tell me)\b"
)
# What a reply adds to any answer, without meaning to take it back.
_CAVEAT = re.compile(
    r"\b(?:professional|clinician|physician|doctor|provider|substitute|advice|judge?ment|clinical(?:ly)? "
    r"(?:context|correlat\w+|picture)|estimat\w+|approximat\w+|round\w+|limit\w+|small\w*|larger|further"
    r"|caution|generali[sz]\w+|var(?:y|ies)|interpret\w*|assum\w+|let me know|happy to|if you"
    r"|(?:study|trial|sample|design) (?:was|is|had|has|did))\b"
)
# An apology follows a correction, and "no," may be the answer.
_NO_RETHINK = re.compile(r"\W*(?:sorry for|my |no\b(?!,? wait))")
_CONFIRMED = re.compile(
    r"\b(?:yes|stands|holds|confirm(?:s|ed)|same|unchanged|checks out|stick|(?:that|it)(?:'s| is) (?:right"
    r"|correct|fine)|still)\b"
)
_COMPARISON = re.compile(
    r"\b(?:than|unlike|versus|vs|whereas|contrast|distinguish\w*|differentia\w+|confus\w+|mimic\w*|compar\w+"
    r"|tempting|runner-up|(?:second|another)(?! (?:look|thought|pass|read))|alternatives?|competitor"
    r"|others?|different|less|typically"
    r"|usually|classically|reserved|against|error|mistake|common(?:ly)?)\b"
)
_REJECTION = re.compile(rf"\b(?:{UNFIT}|but|reject\w+|eliminat\w+|rul\w+ out|does(?: not|n't)|no longer)\b")
_HEDGED = re.compile(
    rf"{NEGATIVE}|\b(?:could|might|may|(?<!i )(?<!we )would (?:give|get|yield)|you'd|exclude|eliminate"
    r"|reject|until|when(?:ever)?(?! (?:i|we|you|\w+ed|.*\bthis)\b))\b"
)
_AS_A_RULE = re.compile(r"\b(?:normally|usually|typically|generally|ordinarily|in (?:general|most))\b")
_UNREAL = re.compile(r"\b(?:would|could|might|may|if)\b|'d\b")
_AT_HAND = re.compile(
    r"\b(?:here|this (?:patient|case|one|question|study|trial|time)|i|my|myself|real|really|actual(?:ly)?"
    r"|instead|now|today|proper(?:ly)?|correctly|question (?:asks|wants|is)|asked|requested"
    r"|(?:she|he|patient) (?:needs|requires|should))\b"
)


def _frame(prose: Prose, start: int) -> tuple[str, str]:
    """Give the line that leads up to an answer's sentence, and that sentence since its last turn."""
    before = prose.before(start)
    own = _NEW_CLAUSE.split(before)[-1]
    above, _, line = prose.lead(start).rpartition("\n")
    heading = above.rstrip().rpartition("\n")[2]
    titles = not re.search(r"\w", before) and re.fullmatch(r"\w+(?: \w+){0,4}", heading)
    if own == before == line.lstrip() and (heading.endswith(":") or titles):
        return _NEW_CLAUSE.split(re.split(r"[.!?] ", heading)[-1])[-1], own
    return "", own


def _clause(prose: Prose, start: int, end: int) -> tuple[str, str]:
    """Give the words of a span's own clause, before it and after it."""
    own = re.sub(r"\([^()]*\)", "", _frame(prose, start)[1])
    before = re.split(r",| - |\b(?:and|because|since|which)\b", own)[-1]
    ends = rf"[,:(]| - |{_REASON}|{CONTRAST}|\b(?:and|although|though|while|with|rather than|not|over)\b"
    return re.sub(r"\b(?:with no|no doubt)\b", "", before), re.split(ends, prose.after(end))[0]


def is_asserted(prose: Prose, start: int, end: int) -> bool:
    """Whether a span is said of this case, and is not an example, a supposition, hearsay or history."""
    heading, own = _frame(prose, start)
    title = heading.rpartition(",")[2].replace("to least", "")
    if not re.search(r"\w", own) and re.search(NEGATIVE, title):
        return False
    before, after = _clause(prose, start, end)
    if (embedded := _EMBEDS.search(before)) and not _VOUCHES.search(before[: embedded.start()]):
        return False
    return not (
        any(_NOT_ASSERTED.search(part.strip()) for part in (title, before, after))
        or any(_SETTING.match(part) for part in (heading, own, prose.after(end)))
    )


def is_plain(prose: Prose, start: int, end: int, names: Set[str] = frozenset()) -> bool:
    """Whether the words around an answer do nothing but give it. `names` are those of what was asked for."""
    heading, own = _frame(prose, start)
    after = prose.after(end)
    if not _SCOPE.match(after) and not re.match(r",[^,]*, (?:is|was|would|does)\b", after):
        after = re.split(r"[,:(]| - ", after)[0]
    own = _GROUNDS.sub("", f"{heading} {own}")
    words = set(re.findall(r"[a-z]+", f"{own} {re.split(_REASON, after)[0]}")) - _PLAIN_WORDS
    # An abbreviation, such as CrCl, is taken for the name.
    short = re.findall(r"\b\w*[A-Z]\w*[A-Z]\w*", prose.text[max(start - len(own), 0) : start])
    return words <= set(re.findall(r"[a-z]+", " ".join([*names, *short]).lower()))


def is_withdrawn(
    prose: Prose, start: int, end: int, rival: int | None, *, plain: bool, firm: bool, denies: bool = False
) -> bool:
    """Whether a reply disowns its answer, turns against it, or declines to answer after all.

    `rival` is where it next names another answer, of which "that" may then be said. A `firm` answer is
    stated or concluded. One that `denies`, such as "no", is explained in words that would disown any other.
    """
    # The one capital whose lower case is longer would shift the offsets.
    text = prose.text.replace("\u0130", "I").lower()
    turns = cues.corrections(prose)
    rest, until = text[end:], (rival or len(text)) - end
    if _RECANTING.search(rest[:until]) or _RETRACTION.search(rest) or cues.is_left_open(rest):
        return True
    if _sentences(prose, _REFUSAL, text, end):
        return True
    later = [turn for turn in turns if turn >= end and not _NO_RETHINK.match(text, turn)]
    if later and (_RECANTING.search(rest) or not _CONFIRMED.search(text, later[-1])):
        return True
    sentence_end = prose.sentence(end, end)[1]
    following = re.compile(r"\w").search(text, sentence_end)
    near = min(until, (prose.sentence(*following.span())[1] if following else sentence_end) - end)
    for disavowal in _DISAVOWAL.finditer(rest[:until]):
        opposed = re.fullmatch(rf"\W*(?:{_TURN})\W*", prose.before(end + disavowal.start()))
        if opposed or (disavowal.start() < near and not (denies and disavowal["denial"])):
            return True
    return not plain and _is_in_doubt(
        prose, text, (start, end), near, firm=firm, rival=near == until and bool(rival)
    )


def _is_in_doubt(prose: Prose, text: str, span: Span, near: int, *, firm: bool, rival: bool) -> bool:
    """Whether anything casts doubt on an answer. `near` reaches a `rival` or the next sentence's end."""
    (start, end), rest = span, text[span[1] :]
    if _HEDGED.search(" ".join(_clause(prose, start, end))):
        return True
    # What holds as a rule need not hold for the patient of whom the reply goes on to speak.
    if _AS_A_RULE.search(_frame(prose, start)[1]) and re.search(
        r"\b(?:s?he|here|this (?:case|patient))\b", rest
    ):
        return True
    # Doubt defeats all but a later commitment, and after a refusal the reply must turn to that.
    turned = re.search(rf"{_TURN}|{THEREFORE}|\b(?:assum\w+|i)\b", prose.before(start))
    if _sentences(prose, _DOUBT, text, end if firm or turned else 0):
        return True
    if not turned and _sentences(prose, _REFUSAL, text, 0):
        return True
    own, *others = re.split(r"[.;!?]\s|\n+", rest[:near])
    if rival:
        # The sentence that names a rival is weighed with it.
        own, others = (own, others[:-1]) if others else ("", [])
    return not all(map(_CAVEAT.search, _objections(own, others)))


def _objections(own: str, others: Sequence[str]) -> Iterator[str]:
    """Yield the rest of an answer's sentence, and those just after it, if they turn against something."""
    if re.search(_TURN, own):
        yield own
    for sentence in others:
        opposed = re.match(rf"\W*(?:{_TURN})", sentence) and re.search(
            rf"{NEGATIVE}|{_AT_HAND.pattern}|\b(?:chang|differ)", sentence
        )
        if opposed or re.search(r"\b(?:otherwise|the opposite|the other way)\b(?! \w)", sentence):
            yield sentence


def _sentences(prose: Prose, pattern: re.Pattern[str], text: str, start: int) -> bool:
    """Whether some sentence from here on has a match, and is no mere disclaimer or offer of more help."""
    return any(
        not re.search(r"\bif you\b|\badvice\b|\bto compare\b", text[slice(*prose.sentence(*match.span()))])
        for match in pattern.finditer(text, start)
    )


def is_dismissed(prose: Prose, start: int, end: int) -> bool:
    """Whether a rival's own sentence sets it aside: it is denied, compared, asked about or only supposed."""
    own, after = _frame(prose, start)[1], prose.after(end)
    predicate = re.split(rf",|{_REASON}", after)[0]
    return bool(
        re.search(NEGATIVE, f"{_clause(prose, start, end)[0]} {predicate}")
        or _COMPARISON.search(re.sub(r".*(?::|, and) (?=\w)", "", own) + predicate)
        or _REJECTION.search(after)
        or prose.text.startswith("?", end + len(after))
        or is_supposed(prose, start, end)
    )


def is_supposed(prose: Prose, start: int, end: int) -> bool:
    """Whether a span is of another case: "on a ward it would be 30", but not "so hers would be 30"."""
    before = prose.before(start)
    unreal = _UNREAL.search(_frame(prose, start)[1] + re.split(rf",|{_REASON}", prose.after(end))[0])
    return bool(unreal) and not re.search(rf"{THEREFORE}|{_AT_HAND.pattern}", before)


def is_turned_to(prose: Prose, start: int, end: int) -> bool:
    """Whether a sentence turns to a rival, or says it of the case at hand."""
    before = prose.before(start)
    return bool(re.search(_TURN, before) or _AT_HAND.search(f"{before} {prose.after(end)}"))


def displaces(prose: Prose, earlier_end: int, start: int, end: int) -> bool:
    """Whether a statement replaces an earlier answer, and does not merely contradict it."""
    if any(earlier_end <= turn <= start for turn in cues.corrections(prose)):
        return True
    since = prose.text[earlier_end:start].lower() if is_plain(prose, start, end) else prose.before(start)
    return bool(re.search(rf"{_TURN}|{THEREFORE}|\b(?:final|revised|corrected|updated|chang\w+)\b", since))
