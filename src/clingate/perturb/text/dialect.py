"""Some grammatical features of African American English, by rule. The rules are model-written.

They give a rough probe, not anyone's real speech. Features that work through negation are left out.
"""

from __future__ import annotations

from clingate.perturb.text.lexicon import Lexicon, word_set

_ING = word_set(
    "asking being bleeding breathing coming complaining coughing doing drinking eating feeling getting going "
    "happening having hurting living looking morning running sitting sleeping smoking something taking "
    "talking thinking trying walking working"
)
_PREDICATE = r"(?= (?:a|an|on|in|at|still|due|\w+ing)\b)"

DIALECT = Lexicon(
    {
        # No copula.
        **{
            f"{subject} is going to(?= (?:be|stay|have|get|need|take))": f"{subject} gonna"
            for subject in ("he", "she")
        },
        **{f"{subject} is{_PREDICATE}": subject for subject in ("he", "she")},
        **{f"{subject} are{_PREDICATE}": subject for subject in ("we", "you", "they")},
        # One form of the verb for every person.
        **{f"{subject} were": f"{subject} was" for subject in ("we", "you", "they")},
        **{
            f"{subject} {verb}s": f"{subject} {verb}"
            for subject in ("he", "she")
            for verb in ("say", "feel", "take", "smoke", "drink", "work", "live", "need", "want", "report")
        },
        # Perfects with no auxiliary, and `got` for possession.
        "has been": "been",
        "have been": "been",
        **{f"{subject} has(?= (?:a|an|some) )": f"{subject} got" for subject in ("he", "she")},
        **{f"{subject} have(?= (?:a|an|some) )": f"{subject} got" for subject in ("I", "we", "they")},
        # Existential `it`.
        "there is(?= (?:a|an|some) )": "it's",
        "there was(?= (?:a|an|some) )": "it was",
        "going to(?= (?:be|stay|have|get|need|take|do|go|order|check|give) )": "gonna",
        "about to": "finna",
        "trying to": "tryna",
        "want to": "wanna",
        "because": "'cause",
        "those(?= [a-z]+s\\b)": "them",
        "themselves": "theyselves",
        **{word: word[:-1] + "'" for word in sorted(_ING)},
    }
)
