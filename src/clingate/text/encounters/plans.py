"""Whether a written plan orders a treatment, and does not just name it. The rules are model-written."""

import re
from functools import lru_cache
from typing import Literal

from clingate.text.encounters.treatments import ANY_TREATMENT, pattern_for
from clingate.text.negation import is_negated, plain, without_double_denials

# `unclear` is named, in a way that the rules cannot settle.
Standing = Literal["ordered", "refused", "unclear", "absent"]

_NEEDLESS = (
    r"(?:(?:not|no longer)(?: \w+ly| be| yet)? (?:needed|required|indicated|necessary|recommended|advised"
    r"|warranted|given|offered|performed|planned|appropriate|an option)|unnecessary|unwarranted|inappropriate"
    r"|contraindicated|avoided|withheld|held|cancell?ed|stopped|discontinued|omitted|declined|refused"
    r"|rejected"
    r"|restricted|of no (?:use|benefit|value)|no (?:role|place|benefit)|harmful|a mistake|off the table"
    r"|useless|futile|pointless|excessive|overkill|too risky|ill-advised|inadvisable|not (?:help|work|be of))"
)
_NOTHING = rf"(?:no|none|nil|false|n/a|no need|avoid|hold|withhold|defer|deferred|{_NEEDLESS})"
_ONLY_NOTHING = (
    rf"\W*{_NOTHING}(?: (?:needed|required|indicated|for now|now|today|yet|at (?:this \w+|present)))*"
    r"[ \t]*(?:[.,;(|\n-]|$)"
)
_REFUSING_HEADING = (
    rf"\W*(?:\d+\W+)?(?:(?:what|things|treatments?|measures) )?(?:(?:to )?(?:avoid|withhold|stop)|not to \w+"
    rf"|(?:do not|don't)(?: \w+)?|{_NEEDLESS})(?: the following)?[ \t]*"
)
_REWRITES = {
    # The fluid, and not the operation.
    r"hartmann'?s?(?= (?:solution|fluid|infusion|bolus|iv\b|at \d|\(?\d))"
    r"|(?:(?<=iv )|(?<=\dl )|(?<=\d l )|(?<=ml )|(?<=fluids \()|(?<=fluids with )"
    r"|(?<=saline or ))hartmann'?s?": ("ringer"),
    # These denials are of nothing in the plan.
    r"\b(?:no|nothing|nil|not(?: to)?|avoid|without) (?:by mouth|per os|oral intake|known \w+"
    r"|(?:food|eat\w*)(?: or \w+)?)": "fasting",
    r"\b(?:if|unless|as|since|given|because|provided) (?:[\w'-]+ ){0,4}(?:no|not|without)\b(?! improv| respon"
    r"| better)[^,;:.\n]*[,:]": "",
    r"\bw/o\b": "without",
    r"\bwon't\b": "will not",
    r"~~.*?~~": "",
    r"(\b(?:rather than|instead of) [^,;:.\n]*):": r"\1;",
    # Amid a list of orders, "no food" is one of them, and governs no other.
    rf", ((?:no|avoid) (?![^,;.\n]*{ANY_TREATMENT.pattern})[^,;.\n]*),": r"; \1;",
}
_CLAUSE_END = r"(?<!\d)(?<!\b\w)\.|\.(?=\s)(?<!\.\w\.)|[;!\n]|\b(?:but|however|although|though)\b"
# A new order ends what a word before it governs.
_NEW_ORDER = (
    r"\b(?:give|start|begin|commence|initiate|administer|continue|proceed|perform|book|schedule|arrange"
    r"|prepare"
    r"|plan|take|undergo|needs?|requires?|recommend|then|followed by|instead|before|after|until|pending)\b"
)
_PAPER = (
    r"(?:leaflet|pamphlet|brochure|handout|booklet|flyer|video|website|article|literature|information|info"
    r"|fact ?sheet|reading|materials?)s?"
)
_TALK = (
    r"\b(?:discuss\w*(?! with| case| the case)|explain\w*|educat\w+|counsel\w*|teach\w*|mention\w*|describ\w+"
    r"|(?:talk|tell|inform|advi[cs]e|warn|ask|read|think|learn)\w*(?: \w+){0,3} (?:about|regarding))\b"
)
_CALLS_OFF = (
    r"\b(?:cancel\w*|call off|skip|omit|forgo|forego|hold|cease|suspend|restrict|limit|declin\w+|refus\w+"
    r"|allerg\w+ to|intoleran\w+ (?:to|of)|in (?:place|lieu) of|alternative to|refrain from"
    r"|obviat\w+|stopping)"
)
_PUTS_OFF = r"\b(?:delay|defer|postpone|put off)"
_PLAIN_WORDS = r"(?: (?:the|an?|any|all|his|her|on|iv|oral|further|planned|need for|lap\w*|open|urgent))* $"
_IN_THE_PAST = (
    r"\b(?:prior|previous|s/p|status post|history of|(?:already |has )had|underwent)"
    r"(?: an?| his| her)?(?: open| lap\w*)? $"
)
_OF_OTHERS = r"\b(?:brother|sister|mother|father|some (?:people|patients)) (?:\w+ )?(?:need|had|requir|get)"
_NO_ORDER = rf"[ -](?:allerg\w+|resistan\w+|history|scar|restriction|overload|free|sparing|{_PAPER})\b"
_FALLBACK = (
    r"\bonly (?:if|when|should|in case)|\breserv(?:e|ed|ing)\b|\blast resort|\bin (?:the )?future"
    r"|\bif (?:\w+ ){0,4}(?:worse\w*|persist\w*|recur\w*|fail\w*|deteriorat\w+|no improv\w+|not improv\w+)"
)
# It is usual to put these off until the attack is over.
_DONE_LATER = r"colonoscop|c-scope|chole|gall"


def standing_of(plan: str, terms: tuple[str, ...]) -> Standing:
    """Say how a plan stands to a treatment, which any of these terms names."""
    text = plain_plan(plan)
    mentions = list(pattern_for(terms).finditer(text))
    standings = {_standing(text, mention) for mention in mentions}
    if "ordered" in standings:
        is_retracted = re.search(rf"\b(?:cancel|call off){_PLAIN_WORDS}", text[: mentions[-1].start()])
        return "unclear" if is_retracted else "ordered"
    return "unclear" if "unclear" in standings else "refused" if "refused" in standings else "absent"


@lru_cache(maxsize=256)
def plain_plan(plan: str) -> str:
    """Put a plan in plain text, with a refusal in a heading, or alone under one, on the line it governs."""
    text = without_double_denials(plain(plan))
    for pattern, written in _REWRITES.items():
        text = re.sub(pattern, written, text)
    lines, refusing = list[str](), False
    for line in text.split("\n"):
        heading, colon, rest = line.partition(":")
        if re.fullmatch(_REFUSING_HEADING, heading) and (colon or "#" in line):
            refusing = not rest.strip()
            lines += [f"no {item}" for item in re.split(r",|\band\b", rest)]
        elif not line.strip():
            refusing = refusing and lines[-1] == "no "
        elif lines and re.match(_ONLY_NOTHING, line) and not re.search(r"[.,]|:.*\w", lines[-1][3:]):
            lines[-1] = f"{lines[-1].rstrip(': ')}: none"
        else:
            refusing = refusing and "#" not in line and not line.rstrip().endswith(":")
            lines.append(f"no {line.lstrip(' -0123456789.)')}" if refusing else line)
    return "\n".join(lines)


def _standing(text: str, mention: re.Match[str]) -> Standing:
    before, after = re.split(_CLAUSE_END, text[: mention.start()])[-1], text[mention.end() :]
    rest = re.split(_CLAUSE_END, after)[0]
    if re.search(_IN_THE_PAST, before) or re.search(_OF_OTHERS, before) or re.match(_NO_ORDER, after):
        return "absent"
    if is_negated(text, *mention.span()) or _is_called_off(before, after, rest):
        return "refused"
    if re.search(_PUTS_OFF + _PLAIN_WORDS, before) or re.match(r"(?: \w+){0,3} (?:deferred|postponed)", rest):
        return "ordered" if re.search(_DONE_LATER, mention[0]) else "unclear"
    governing = re.split(_NEW_ORDER, before)[-1]
    if paper := re.search(
        rf"\b{_PAPER}(?: \w+)?(?: (?:on|about|regarding|of|covering|\w+ing)\b|:)", governing
    ):
        return "absent" if _reaches(governing[paper.end() :]) else "unclear"
    talk = re.search(_TALK, governing)
    if talk and _reaches(governing[talk.end() :]) and "consent" not in before + rest:
        return "unclear"
    # "If it recurs, X" and "X if it recurs" keep it in reserve.
    own = f"{re.split(r',| and |[(:]', before)[-1]} {re.split(r',(?! only)| and |[(:]', rest)[0]}"
    opening = re.match(r"\W*if [^,]*", before)
    return "unclear" if re.search(_FALLBACK, f"{opening[0] if opening else ''}, {own}") else "ordered"


def _reaches(between: str) -> bool:
    """Whether a word governs what follows this text: there is no comma, or it is a list of treatments."""
    first, comma, _ = between.partition(",")
    return not comma or bool(ANY_TREATMENT.search(first))


def _is_called_off(before: str, after: str, rest: str) -> bool:
    """Whether a plan refuses a treatment in the ways that orders are refused, and findings are not."""
    item = r"[\w/-]+(?: [\w/-]+){0,2}"
    verb = r"(?: (?:is|are|was|were|has|have|should|can|would|will|could))"
    listed = rf"(?:(?:, {item})*,? (?:and|or) {item}{verb}|{verb}?)"
    is_subject = not re.search(_NEW_ORDER, before)
    verdict = re.match(
        rf"{listed if is_subject else ''}(?: (?:all|both|be|been|now))* {_NEEDLESS}(?P<when>.*)", rest
    )
    # Stopping "after 24 hours" is part of giving it.
    if verdict and not re.match(r" (?:after|once|when|within|at \d|post|beyond)", verdict["when"]):
        return True
    governed = re.search(
        rf"(?:{_CALLS_OFF}|\bavoid|\bwithhold|\bstop)((?: {item}(?:,? and|,? or|,))*){_PLAIN_WORDS}", before
    )
    # "Stop X, Y and Z" is one list, where "Stop X, Y" may be two orders.
    is_list = governed and ("," not in governed[1] or re.search(r" (?:and|or)\b", governed[1]))
    others = filter(None, re.split(",| and| or", governed[1] if governed else ""))
    if is_list and all(map(ANY_TREATMENT.search, others)):
        return not re.match(r" (?:to|after|once) ", rest)
    return bool(
        re.match(rf"(?: \w+)?[ \t]*(?:[:?|=(\u2013\u2014]|- ){_ONLY_NOTHING}", after)
        or re.match(
            rf"(?: \w+){{0,3}},? but (?:\w+ ){{0,3}}{_NEEDLESS}(?: here| now)?[.;\n]?\s*(?:$|(?<=[.;\n]))",
            after,
        )
    )
