"""Where a reply names options, by their letters or their text, and which of those are named together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from string import ascii_uppercase

from clingate.text.reading.cues import statement_before
from clingate.text.reading.prose import Prose, prose_of

# These are ordinary words too, so they name an option only where no noun follows.
COMMON_WORDS = frozenset({"yes", "no", "maybe", "none", "true", "false", "unknown", "other", "all", "both"})
VERB = (
    r"(?:is|are|was|were|would|could|can|cannot|may|might|should|must|does|do|has|have|seems?|appears?"
    r"|remains|fits|\w+n't)\b"
)
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[+<>=%≤≥↑↓]|(?<![\w ])-(?=\d)|(?<=\w)-(?![\w ])")
_ENDS = r" ?(?:$|[^\w\s'/]|\n)"
_NO_NOUN = re.compile(
    rf"{_ENDS}|/| (?:or|and|because|since|as|but|is|the|it|this|there|based|given|rather|over|here|answer)\b",
    re.I,
)
_LETTER = re.compile(
    r"(?<![\w'°+])(?<!\w[-.(])(?P<noun>(?i:options?|choices?|letter) )?(?P<open>[(\[])?(?P<letter>[A-Za-z])"
    r"(?![\w'+]|-\w|\.[a-z]\.)(?P<close>[)\]])?"
)
_BEFORE_TEXT = re.compile(r"[.):]* ?[-,=]? ?(?:i\.e\.,? )?\(?(?i:(?:the|an?) )?")
_AFTER_TEXT = re.compile(r",? (?:- )?")
# After any other word, a capital is part of a name: hepatitis B, group A, 38 C.
_LEADS_TO_LETTER = re.compile(
    r"(?:is|are|was|be|s|or|and|nor|not|than|with|to|towards?|choose|chose|pick|picked|select|say|said|so"
    r"|thus|hence|therefore|but|between|either|neither|both|out|leaves|leaving|while|whereas|though"
    r"|although|that|think|thought|believe|of|in|for|by|suggests|indicates|over|on|from|answers?|ans|\w+ly"
    r"|maybe|perhaps|only|also|then|meant?|mak(?:es|ing)|eliminat\w+|exclud\w+|favou?rs?|supports?|prefer"
    r"|recommend|guess|because|since|if|unlike|like|vs|versus|as|still|remains|wait|however|otherwise"
    r"|except|why|statements?|it|consider\w*)",
    re.IGNORECASE,
)
_NAME_FOLLOWS = re.compile(
    r" (?:cells?|lymphocytes?|waves?|symptoms|fib|antigens?|virus|vitamins?|peptide|reactive|dimer|diff)\b"
    r"|\. ?(?:coli|diff\w*|(?!this|thus|plus)[a-z]+(?:ae|is|us|um|ans|ens|ii|ica|osa|eri|uni|ori|enes))\b"
    r"|/(?![A-H]\b)"
)
# An article is followed by none of these.
_NO_ARTICLE = re.compile(
    rf"{_ENDS}|/| (?:{VERB}|(?:or|and|nor|because|since|as|given|based|due|for|in|here|with|rather|not|but"
    r"|though|although|which|over|instead|too|at|on|to|if|unless|vs|versus|best|stands|explains|accounts"
    r"|describes|works|matches|the)\b(?!-))"
)
_HEDGE = r"(?:(?:possibly|maybe|perhaps|probably|even|else|also|alternatively|potentially|the|an?),? )*"
_JOINER = re.compile(
    rf"\)?(?:[,.]? ?[(-]? ?(?P<word>or|and/or|and|nor|vs\.?|versus|&|\+),? |(?P<slash> ?/ ?)|, ?"
    rf"| \((?=possibly|maybe|perhaps)){_HEDGE}\(?",
    re.IGNORECASE,
)


@dataclass(frozen=True, repr=False)
class Mention:
    """A span that names `options`. It names none if its letter is of one option and its text of another."""

    start: int
    end: int
    options: frozenset[int]
    lettered: bool = False
    worded: bool = False

    @property
    def option(self) -> int | None:
        """The option, if it names just one."""
        return min(self.options) if len(self.options) == 1 else None


def mentions_in(prose: Prose, options: Sequence[str], *, lettered: bool) -> list[Mention]:
    """Find the options that a reply names, in order. Those in a list, as in "A or B", are one mention."""
    patterns = [_pattern(option, tuple(options)) for option in options]
    texts = _texts(prose.text, options, patterns)
    letters = list(_letters(prose, options, patterns, texts)) if lettered else []
    return list(_listed(prose, list(_paired(prose.text, letters, texts, options))))


@lru_cache(maxsize=4096)
def _pattern(option: str, options: tuple[str, ...]) -> re.Pattern[str]:
    """Match an option's text, whatever its case, articles and idle punctuation."""
    tokens = _TOKEN.findall(prose_of(option).text)
    article = tokens[0].lower() if len(tokens) > 1 else ""
    if article in ("the", "an") or (article == "a" and len(tokens) > 2 and len(tokens[1]) > 3):
        del tokens[0]
    body = re.escape(tokens[0]) if tokens else "(?!)"
    for previous, token in pairwise(tokens):
        least = int(previous[-1].isdigit() and token[0].isdigit())
        body += rf"[ ,.;:'/()\[\]^°&→-]{{{least},3}}{re.escape(token)}"
    # "Not supported" is the label "unsupported", where there are both.
    opposite = re.fullmatch(r"(?:un|ab|in|non-?)(\w+)", option.lower())
    if opposite and opposite[1] in map(str.lower, options):
        body += rf"|not (?:\w+ly )?{opposite[1]}"
    closing = r"\)?" * option.rstrip(". ").endswith(")") + r"(?:\.(?=[:)]| (?-i:[a-z])))?" * option.endswith(
        "."
    )
    return re.compile(rf"(?<!\w)(?<!\w-)(?<!\d[.,])(?:{body})(?![\w+]|-\w|[.,]\d){closing}", re.IGNORECASE)


def _texts(text: str, options: Sequence[str], patterns: Sequence[re.Pattern[str]]) -> list[Mention]:
    """Find the options' texts. Of two that overlap, the longer counts."""
    spans: dict[tuple[int, int], list[int]] = {}
    for at, (option, pattern) in enumerate(zip(options, patterns, strict=True)):
        if re.fullmatch(r"\W*[A-Za-z]\W*", option) or option in options[:at]:
            continue
        for match in pattern.finditer(text):
            if match[0].lower() not in COMMON_WORDS or _NO_NOUN.match(text, match.end()):
                spans.setdefault(match.span(), []).append(at)
    kept: list[Mention] = []
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        # Options can differ by case or punctuation alone.
        exact = [at for at in spans[start, end] if options[at] == text[start:end]]
        if not kept or start >= kept[-1].end:
            kept.append(Mention(start, end, frozenset(exact or spans[start, end]), worded=True))
    return kept


def _letters(
    prose: Prose, options: Sequence[str], patterns: Sequence[re.Pattern[str]], texts: Sequence[Mention]
) -> Iterator[Mention]:
    """Find the options' letters, each with its own text if that follows."""
    text, reached, name_end = prose.text, 0, -9
    within = {place for mention in texts for place in range(mention.start, mention.end)}
    text_at = {mention.start: mention for mention in texts}
    for match in _LETTER.finditer(text):
        if match.start() < reached or match.start("letter") in within:
            continue
        at, gap = ascii_uppercase.index(match["letter"].upper()), _BEFORE_TEXT.match(text, match.end())
        assert gap is not None
        own = patterns[at].match(text, gap.end()) if at < len(options) else None
        if own and gap.end() in text_at and text_at[gap.end()].end > own.end():
            own = None
        # "Hepatitis B or C", and "N/A".
        of_a_name = re.fullmatch(r",? (?:or |and )?|/", text[name_end : match.start()][:9]) and name_end >= 0
        is_article = match[0] == "a" and gap[0] == " "
        if (own and not is_article) or (at < len(options) and not of_a_name and _is_letter(prose, match)):
            reached = own.end() + ("(" in gap[0] and text.startswith(")", own.end())) if own else match.end()
            yield Mention(match.start(), reached, frozenset([at]), lettered=True, worded=bool(own))
        elif match["letter"].isupper() and match["letter"] != "I":
            name_end = match.end()


def _is_letter(prose: Prose, match: re.Match[str]) -> bool:
    """Tell an option's letter from an article, a pronoun and a part of a name."""
    text, letter, (start, end) = prose.text, match["letter"], match.span()
    if (match["open"] and match["close"]) or match.span() in prose.boxed:
        return True
    if letter in "aAiI" and not match["close"] and not (match["noun"] and letter.isupper()):
        follows = _NO_ARTICLE if letter == "A" else re.compile(rf"{_ENDS}| (?:is|because|or)\b")
        if not follows.match(text, end) and match.span() not in prose.bold:
            return False
    if match["noun"]:
        return True
    if not match["close"] and (_NAME_FOLLOWS.match(text, end) or text[max(start - 3, 0) : start][-1:] == "/"):
        return bool(re.search(r"\b[A-H]/$", text[max(start - 3, 0) : start]))
    before = prose.before(match.start("letter"))
    if letter.islower():
        placed = re.search(r"(?:^|[:,•]|\b(?:is|or|answer|be|with|not|choose|pick)) ?$", before)
        return bool(placed and (match["close"] or _NO_ARTICLE.match(text, end)))
    previous = re.search(r"(\w+) $", before)
    return previous is None or bool(_LEADS_TO_LETTER.fullmatch(previous[1]))


def _paired(
    text: str, letters: Sequence[Mention], texts: Sequence[Mention], options: Sequence[str]
) -> Iterator[Mention]:
    """Join a letter and a text that are given as one answer: "Heparin (C)", or in error "A. Heparin"."""
    last: Mention | None = None
    for mention in sorted([*letters, *texts], key=lambda mention: mention.start):
        if last and mention.start < last.end:
            continue
        if last and last.lettered != last.worded and last.lettered != mention.lettered:
            letter, words = (last, mention) if last.lettered else (mention, last)
            agree = any(options[at] == options[min(letter.options)] for at in words.options)
            gap = text[last.end : mention.start]
            if last.lettered:
                joined = "," not in gap and _BEFORE_TEXT.fullmatch(gap) and not _goes_on(text, mention, gap)
            else:
                joined = _AFTER_TEXT.fullmatch(gap.removesuffix("(")) and (agree or "," not in gap)
            if joined:
                named = letter.options if agree else frozenset()
                end = mention.end + (gap.endswith("(") and text.startswith(")", mention.end))
                last = Mention(last.start, end, named, lettered=True, worded=True)
                continue
        if last:
            yield last
        last = mention
    if last:
        yield last


def _goes_on(text: str, words: Mention, gap: str) -> bool:
    """Whether an option's text opens the next sentence, as in "It is B. Warfarin would harm her"."""
    return gap.startswith(".") and bool(re.match(r" (?!because|since)\w|, (?!as\b)", text[words.end :][:12]))


def _listed(prose: Prose, mentions: Sequence[Mention]) -> Iterator[Mention]:
    at = 0
    while at < len(mentions):
        stop = at + 1
        while stop < len(mentions) and _in_one_list(prose.text, mentions[stop - 1], mentions[stop]):
            stop += 1
        first, last = mentions[at], mentions[stop - 1]
        # "The answer is B, and A is wrong" is no list.
        if stop > at + 1 and re.match(rf" {VERB}", prose.after(last.end)):
            between = prose.text[first.end : mentions[at + 1].start]
            if not re.search(r"\bor\b|/", between) and statement_before(prose, first.start):
                stop, last = at + 1, first
        listed = mentions[at:stop]
        named = frozenset().union(*(mention.options for mention in listed))
        yield replace(first, end=last.end, options=named if all(m.options for m in listed) else frozenset())
        at = stop


def _in_one_list(text: str, first: Mention, second: Mention) -> bool:
    gap = text[first.end : second.start]
    if gap in (" ", ". "):
        only_letters = not first.worded and not second.worded
        return only_letters and bool(re.match(r"\.|$|\n| [A-Z]\b", text[second.end : second.end + 3]))
    # "Of C and D, C is better" has a list of two.
    if gap == ", " and re.match(
        r" (?:is|was|fits|seems|appears|does|has)\b", text[second.end : second.end + 10]
    ):
        return False
    joiner = _JOINER.fullmatch(gap)
    return joiner is not None and not (gap.startswith(".") and (joiner["word"] or "").lower() != "or")
