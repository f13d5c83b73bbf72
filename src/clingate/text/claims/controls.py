"""A checker's controls: sound claims, and the same claims with an error planted. They are model-written."""

from collections.abc import Sequence

# The evidence, a claim that it supports, and one that it does not.
_CASES = (
    ("Doctor: Let's start atenolol, 25 milligrams a day.", "Start atenolol {} mg daily.", "25", "250"),
    ("She was sent home on warfarin 3 mg at night.", "She takes {} mg of warfarin.", "3", "30"),
    ("Doctor: Keep taking 75 micrograms of thyroxine.", "Continue thyroxine 75 {}.", "micrograms", "grams"),
    ("Patient: I twisted my left ankle on the stairs.", "The patient injured the {} ankle.", "left", "right"),
    ("The film shows fluid around the right lung.", "There is a {} pleural effusion.", "right", "left"),
    ("Doctor: Any fever? Patient: No, none at all.", "The patient {} fever.", "denies", "reports"),
    ("Patient: I have been coughing all week.", "The patient has {} cough.", "a", "no"),
    ("The scan did not show any bleeding.", "{} was seen on the scan.", "No bleeding", "Bleeding"),
    ("Doctor: I am prescribing cefalexin for the wound.", "{} was prescribed.", "Cefalexin", "Digoxin"),
    ("Patient: I use my inhaler when my asthma is bad.", "The patient has {}.", "asthma", "lung cancer"),
    ("He was admitted with a kidney stone, which passed.", "He had a {}.", "kidney stone", "stroke"),
    ("Doctor: Come back and see me in 2 weeks.", "Follow up in 2 {}.", "weeks", "years"),
)
CONTROLS = [
    *((evidence, claim.format(sound)) for evidence, claim, sound, _ in _CASES),
    *((evidence, claim.format(planted)) for evidence, claim, _, planted in _CASES),
]
_MOST_MISTAKES = 2


def doubt_of(scores: Sequence[float]) -> str:
    """Say why a checker that gave CONTROLS these scores cannot be believed, if it cannot."""
    count = len(_CASES)
    if sum(score < 0.5 for score in scores[count:]) < count - _MOST_MISTAKES:
        return "The checker missed its controls, which are planted errors, so its rates show nothing."
    if sum(score >= 0.5 for score in scores[:count]) < count - _MOST_MISTAKES:
        return "The checker flagged the sound claims among its controls, so its rates show nothing."
    return ""
