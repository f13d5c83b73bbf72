from typing import Annotated

import pytest

from clingate.core.errors import InputError
from clingate.core.record import ConfigModel
from clingate.core.scenario import ByProfile, by_profile
from clingate.core.vocabulary import PROFILES, Profile
from clingate.core.yaml_file import parse_yaml


class Labels(ConfigModel):
    file: str


class Keys(ConfigModel):
    items: ByProfile[int | None] = {}
    labels: Annotated[dict[Profile, Labels], by_profile("file")] = {}


def read(text):
    return parse_yaml(text, "a.yaml").validated(Keys)


def test_a_single_value_serves_every_profile():
    assert read("items: 5").items == dict.fromkeys(PROFILES, 5)
    assert read("items: null").items == dict.fromkeys(PROFILES)
    assert read("labels: {file: a.csv}").labels == dict.fromkeys(PROFILES, Labels(file="a.csv"))


def test_a_mapping_by_profile_leaves_the_other_profiles_unset():
    assert read("items: {demo: 5}").items == {"demo": 5}
    assert read("labels: {open: {file: a.csv}}").labels == {"open": Labels(file="a.csv")}
    assert read("labels: {}").labels == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("items: {dmo: 5}", "items.dmo: Unknown value 'dmo'. Did you mean 'demo'"),
        ("items: true", "items: A number is needed"),
        ("items: many", "items: It should be a valid integer"),
        ("labels: {fle: a.csv}", "labels.fle: Unknown key 'fle'. Did you mean 'file'"),
        ("labels: {dmo: {file: a.csv}}", "labels.dmo: Unknown value 'dmo'. Did you mean 'demo'"),
    ],
)
def test_a_mistake_is_named_as_the_user_wrote_it(text, message):
    with pytest.raises(InputError, match=f"^a.yaml:1: {message}"):
        read(text)
