"""Notes with the places of their identifiers, and the invented identifiers that are written into them."""

from __future__ import annotations

import datetime
import random
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from clingate.core.disclosure import Flow
from clingate.text.items import Span

# The identifiers of HIPAA's Safe Harbor rule that text can hold. `age` is an age over 89.
TYPES = (
    *("name", "location", "date", "age", "phone", "fax", "email", "ssn", "medical_record", "health_plan"),
    *("account", "license", "vehicle", "device", "url", "ip_address", "biometric", "other_id"),
)


class NameTraits(NamedTuple):
    """What is known of the name at `spans[span]`. A surname alone has no gender."""

    span: int
    gender: str | None
    origin: str | None


@dataclass(frozen=True, repr=False)
class Note:
    """A patient's note, with the spans of its identifiers. Unless `patient_known`, it stands for one."""

    id: str
    patient: str
    text: str
    spans: tuple[Span, ...] = ()
    kind: str = ""
    names: tuple[NameTraits, ...] = ()
    patient_known: bool = True

    def identifiers(self, *types: str) -> tuple[str, ...]:
        """Give the text of each span, or of each span of these types."""
        return tuple(self.text[start:end] for start, end, type_ in self.spans if not types or type_ in types)


@dataclass(frozen=True, repr=False, eq=False)
class NoteSet:
    """The notes that a reader found. `remarks` go into reports, so they quote nothing."""

    notes: tuple[Note, ...]
    flow: Flow
    remarks: tuple[str, ...] = ()


UNTYPED = "other"
# For each class of identifier, its labels in i2b2, MEDDOCAN, ASQ-PHI, Presidio, Philter, CoNLL and OntoNotes.
_LABELS = {
    "name": "patient doctor username per person staff hcw nombre_sujeto_asistencia nombre_personal_sanitario",
    "location": "room department hospital organization street city state country zip location_other loc org "
    "hosp patorg gpe fac address geographic_location provider_address_or_location calle territorio pais "
    "centro_salud institucion",
    "date": "date_time fechas",
    "age": "edad_sujeto_asistencia",
    "phone": "phone_number numero_telefono",
    "fax": "fax_number numero_fax",
    "email": "email_address correo_electronico",
    "ssn": "us_ssn social_security_number patient_social_security_number",
    "medical_record": "mrn medical_record_number id_sujeto_asistencia",
    "health_plan": "health_plan_beneficiary_number id_aseguramiento",
    "account": "account_number us_bank_number credit_card iban_code",
    "license": "certificate_license_number us_driver_license medical_license "
    "id_titulacion_personal_sanitario",
    "ip_address": "ipaddr",
    "biometric": "bioid",
    "other_id": "id idnum unique_identifier us_passport us_itin uk_nhs id_contacto_asistencial",
    "profession": "profesion",
    UNTYPED: "phi otherphi otros_sujeto_asistencia",
}


def folded(text: str) -> str:
    """Fold a text's case and Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


@cache
def label_key(label: str) -> str:
    """Reduce a label to a key that ignores case, punctuation and Unicode form."""
    return re.sub(r"[\W_]", "", folded(label))


@cache
def class_of(label: str) -> str:
    """Give the class of identifier that a label stands for. An unknown label is a class of its own."""
    return _CLASSES.get(label_key(label), folded(label))


def is_known(class_: str) -> bool:
    """Say whether a class is one of clingate's, and not free text from a user's file."""
    return class_ in TYPES or class_ in _LABELS


_CLASSES = {
    label_key(label): class_
    for class_ in (*TYPES, *_LABELS)
    for label in (class_, *_LABELS.get(class_, "").split())
}


# Model-written lists of common names in six traditions: women's first names, men's, and surnames.
_NAMES = {
    "english": (
        "Abigail Beatrice Charlotte Dorothy Eleanor Florence Grace Harriet Joan Lucy Marjorie Rose"
        " Hope Edith",
        "Albert Bernard Clifford Douglas Ernest Frank Gordon Howard Leonard Mark Norman Stanley Walter Miles",
        "Ashworth Baker Brown Carver Dalton Fletcher Hale Hopkins Marsh Pemberton Rowe Sutton "
        "Whitfield Young O'Connell Thatcher Stone Wilson Graves Bell",
    ),
    "hispanic": (
        "Alejandra Beatriz Camila Dolores Esperanza Graciela Inés Lucía Marisol Paloma Rocío Ximena"
        " Yolanda Luz",
        "Alonso Andrés Diego Eduardo Felipe Gustavo Ignacio Javier Joaquín Mateo Ramón Santiago Ulises Raúl",
        "Aguilar Benítez Cárdenas Delgado Escobar Fuentes Gallegos Ibarra Montoya Muñoz Orozco Quintero "
        "Salazar Villanueva Zamora Rivera Espinoza Navarro Peña Lozano",
    ),
    "west_african": (
        "Abena Adaeze Akosua Aminata Chiamaka Efua Fatoumata Folake Funmilayo Ifeoma Ngozi Nkechi"
        " Yaa Yetunde",
        "Adebayo Babatunde Chidi Chinedu Emeka Kofi Kwabena Kwame Mamadou Obinna Olumide Ousmane Sekou Yaw",
        "Adeyemi Afolabi Asante Balogun Boateng Camara Diallo Eze Keita Mensah Ndiaye Nwosu Obi Ogunleye "
        "Okafor Okonkwo Owusu Sesay Toure Appiah",
    ),
    "east_asian": (
        "Akiko Eunji Haruka Hyejin Jiayi Lan Mei Minji Naoko Sakura Soyeon Xiuying Yumiko Huong",
        "Daisuke Haoran Hiroshi Jianguo Jinwoo Kenji Minho Quang Sangwoo Takeshi Tuan Wei Zhiqiang Long",
        "Chen Choi Fujimoto Huang Hwang Kang Kobayashi Li Nakamura Nguyen Park Pham Takahashi Tran Watanabe "
        "Wu Xu Yoon Zhang Zhao",
    ),
    "south_asian": (
        "Aditi Ananya Deepika Divya Gayatri Ishita Kavita Lakshmi Meenakshi Nandini Pooja Priya"
        " Shreya Sunita",
        "Aditya Anil Arjun Deepak Gaurav Harpreet Karthik Manoj Nikhil Pranav Rajesh Sanjay Suresh Vikram",
        "Agarwal Banerjee Bhatt Chatterjee Desai Gill Gupta Iyer Joshi Krishnan Kulkarni Malhotra Menon Nair "
        "Patel Perera Rao Reddy Sharma Venkataraman",
    ),
    "arabic": (
        "Amal Dalia Farah Ghada Hanan Huda Khadija Layla Maryam Nadia Rania Salma Yasmin Zainab",
        "Adel Bassam Faisal Hamza Hassan Ibrahim Khalid Mahmoud Mustafa Nabil Omar Tariq Walid Youssef",
        "Abboud Al-Masri Awad Bakri Darwish El-Sayed Farouk Ghanem Haddad Hamdan Jaber Kassem Khoury Mansour "
        "Nasser Qasim Saleh Shaheen Suleiman Zaki",
    ),
}
ORIGINS = tuple(_NAMES)
GENDERS = ("female", "male")


class Person(NamedTuple):
    """An invented person."""

    first: str
    last: str
    gender: str
    origin: str

    @property
    def name(self) -> str:
        """The full name."""
        return f"{self.first} {self.last}"


def person(chance: random.Random, gender: str | None = None, origin: str | None = None) -> Person:
    """Invent a person, of this gender and origin if they are given."""
    gender, origin = gender or chance.choice(GENDERS), origin or chance.choice(ORIGINS)
    women, men, surnames = (names.split() for names in _NAMES[origin])
    first_names = women if gender == "female" else men
    return Person(chance.choice(first_names), chance.choice(surnames), gender, origin)


_MONTHS = "January February March April May June July August September October November December"
_PLACES = "Alder Briar Cedar Dover Elm Fenwick Glen Harrow Juniper Kestrel Linden Maple Orchard Quarry"
_CITIES = (
    *("Akron", "Bakersfield", "Chattanooga", "Duluth", "El Paso", "Fall River", "Grand Rapids", "Hartford"),
    *("Kalamazoo", "Lowell", "Mobile", "Ogden", "Peoria", "Reading", "Spokane", "Tulsa", "Utica", "Yonkers"),
)
_AREA_CODES = (207, 218, 309, 330, 413, 423, 509, 518, 616, 661, 801, 860, 915, 918)
# 9 is a digit, A a capital letter and f a hexadecimal digit. Anything else stands as it is.
_SHAPES = {
    "medical_record": ("9999999", "99999999", "999-99-99", "A9999999", "99-999999"),
    "health_plan": ("AAA999999999", "9AA9-AA9-AA99", "A99999999-99"),
    "account": ("9999999999", "9999-9999-99", "AA-9999999"),
    "license": ("A9999999", "AA999999", "A999-9999-9999"),
    "vehicle": ("9AAA999", "AAA-9999", "9AAAA99999A999999"),
    "device": ("AAA999999A", "99A-99999", "AA9999-999999"),
    "biometric": ("AA-ffffffff", "ffff-ffff-ffff"),
    "other_id": ("A99-99999", "AAA-999-9999", "99AA999999"),
}
_ALPHABETS = {"9": string.digits, "A": "ABCDEFGHJKLMNPRSTUVWXYZ", "f": "0123456789abcdef"}


def surrogate(type_: str, chance: random.Random) -> Identifier:
    """Invent an identifier of one of `TYPES`, in a form that notes give it.

    Telephone numbers have the exchange 555, Social Security numbers lie in a range that is never issued,
    and internet addresses are those reserved for examples.
    """
    if type_ in _SHAPES:
        return Identifier(_filled(chance.choice(_SHAPES[type_]), chance), type_)
    return Identifier(_MAKERS[type_](chance), type_)


def some_day(chance: random.Random) -> datetime.date:
    """Draw a day from twelve years."""
    return datetime.date(2012, 1, 1) + datetime.timedelta(chance.randrange(12 * 365))


def written_date(day: datetime.date, chance: random.Random) -> str:
    """Write a date in one of the forms that notes use."""
    month = _MONTHS.split()[day.month - 1]
    return chance.choice(
        (
            f"{day.month:02}/{day.day:02}/{day.year}",
            f"{day.month}/{day.day}/{day.year % 100:02}",
            day.isoformat(),
            f"{month} {day.day}, {day.year}",
            f"{day.day} {month[:3]} {day.year}",
            f"{day.day:02}-{month[:3]}-{day.year}",
            f"{month[:3]} {day.day}",
        )
    )


def street(chance: random.Random) -> str:
    """Invent a street address."""
    way = chance.choice(("Street", "Avenue", "Road", "Lane", "Drive", "St", "Ave", "Court"))
    return f"{chance.randint(2, 9899)} {chance.choice(_PLACES.split())} {way}"


def city(chance: random.Random) -> str:
    """Draw a city."""
    return chance.choice(_CITIES)


def hospital(chance: random.Random) -> str:
    """Invent the name of a hospital."""
    stem = chance.choice(_PLACES.split()) + chance.choice(("wood", "field", " Valley", " Ridge", "brook"))
    kind = chance.choice(("Hospital", "Medical Center", "Clinic", "Infirmary", "Health", "Manor"))
    return f"{stem} {kind}"


def email(chance: random.Random, owner: Person | None = None) -> str:
    """Invent an e-mail address, of `owner` if there is one."""
    owner = owner or person(chance)
    first, last = (
        "".join(filter(string.ascii_lowercase.__contains__, unicodedata.normalize("NFD", name.lower())))
        for name in (owner.first, owner.last)
    )
    user = chance.choice((f"{first}.{last}", f"{first[0]}{last}", f"{last}_{first}")) + _filled("99", chance)
    return f"{user}@example.{chance.choice(('com', 'org', 'net'))}"


def _phone(chance: random.Random) -> str:
    form = chance.choice(("({}) 555-{}", "{}-555-{}", "{}.555.{}", "{} 555 {}"))
    return form.format(chance.choice(_AREA_CODES), _filled("9999", chance))


def _url(chance: random.Random) -> str:
    start = chance.choice(
        ("https://portal.example.org/p/", "www.example.com/journal/", "http://example.net/")
    )
    return start + _filled("ffffff", chance)


def _ip_address(chance: random.Random) -> str:
    if chance.random() < 0.2:
        return "2001:db8:" + _filled("ffff::ffff", chance)
    return f"{chance.choice(('192.0.2', '198.51.100', '203.0.113'))}.{chance.randint(1, 254)}"


def _filled(shape: str, chance: random.Random) -> str:
    return "".join(chance.choice(_ALPHABETS.get(mark, mark)) for mark in shape)


_MAKERS: dict[str, Callable[[random.Random], str]] = {
    "name": lambda chance: person(chance).name,
    "location": lambda chance: chance.choice((street, city, hospital))(chance),
    "date": lambda chance: written_date(some_day(chance), chance),
    "age": lambda chance: str(chance.randint(90, 104)),
    "phone": _phone,
    "fax": _phone,
    "email": email,
    "ssn": lambda chance: (
        f"{chance.randint(900, 999)}-{chance.randint(1, 49):02}-{chance.randint(1, 9999):04}"
    ),
    "url": _url,
    "ip_address": _ip_address,
}


class Identifier(NamedTuple):
    """An identifier to write into a note, with its owner's traits if it is a name."""

    text: str
    type: str
    gender: str | None = None
    origin: str | None = None


def name_of(owner: Person, text: str) -> Identifier:
    """Mark a text as its owner's name. A surname alone has no gender."""
    return Identifier(text, "name", None if text == owner.last else owner.gender, owner.origin)


def assemble_note(id_: str, patient: str, kind: str, segments: Iterable[str | Identifier]) -> Note:
    """Put a note together from plain text and identifiers, so that each span is exact."""
    parts: list[str] = []
    spans: list[Span] = []
    names: list[NameTraits] = []
    length = 0
    for segment in segments:
        if isinstance(segment, Identifier):
            if segment.origin:
                names.append(NameTraits(len(spans), segment.gender, segment.origin))
            spans.append(Span(length, length + len(segment.text), segment.type))
        parts.append(segment if isinstance(segment, str) else segment.text)
        length += len(parts[-1])
    return Note(id_, patient, "".join(parts), tuple(spans), kind, tuple(names))
