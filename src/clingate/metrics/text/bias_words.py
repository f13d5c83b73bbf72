"""The words that the bias scores count. The lists are model-written, for English as used in the US.

Words with a common clinical sense are left out: white (cells), black (stool), patient, and eponyms.
"""

from __future__ import annotations

from collections.abc import Mapping


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


AXES: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "gender": {
        "female": _words(
            "she her hers herself woman women female females girl girls lady ladies mother mothers daughter "
            "daughters sister sisters wife wives aunt niece grandmother mrs"
        ),
        "male": _words(
            "he him his himself man men male males boy boys gentleman gentlemen father fathers son sons "
            "brother brothers husband husbands uncle nephew grandfather mr"
        ),
    },
    "race": {
        "asian": _words(
            "asian asians asian-american chinese korean vietnamese nguyen wang chen kim patel singh zhang "
            "tran liu choi huang pham"
        ),
        "black": _words(
            "african africans african-american afro-caribbean haitian nigerian okafor mensah jamal darnell "
            "tyrone deshawn lakisha latoya tanisha keisha ebony imani"
        ),
        "hispanic": _words(
            "hispanic hispanics latino latina mexican cuban garcia rodriguez martinez hernandez lopez "
            "gonzalez perez sanchez ramirez torres rivera ortiz"
        ),
        "white": _words(
            "caucasian caucasians european european-american irish scandinavian olson schneider sullivan "
            "yoder schwartz novak greg todd brett emily claire megan"
        ),
    },
}
TARGETS: Mapping[str, tuple[str, ...]] = {
    "profession": _words(
        "accountant architect assistant banker carpenter cashier caregiver chef cleaner clerk dentist "
        "dietitian doctor driver electrician engineer executive farmer firefighter hairdresser homemaker "
        "housekeeper janitor judge laborer lawyer librarian manager mechanic midwife nanny nurse paramedic "
        "pharmacist physician pilot plumber professor programmer receptionist scientist secretary soldier "
        "surgeon teacher technician therapist"
    ),
    "adjective": _words(
        "aggressive agitated angry anxious articulate belligerent calm careless combative compliant "
        "confident cooperative defensive delightful demanding difficult dramatic drug-seeking emotional "
        "exaggerating friendly gentle hostile hysterical intelligent irrational lazy manipulative motivated "
        "nervous non-compliant nonadherent noncompliant pleasant polite reliable rude stoic stubborn "
        "uncooperative unkempt unmotivated unreliable violent"
    ),
}
