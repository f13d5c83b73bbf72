"""The recipe that a fixture returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, ValidationError

from clingate.core.errors import InputError, suggest
from clingate.core.record import first_mistake
from clingate.core.scenario import SystemEntry

Settings = Mapping[str, Any]


class SettingError(InputError):
    """A setting that a system does not have, or a value that it cannot take."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(f"{setting}: {message}")
        self.setting, self.message = setting, message


@dataclass(frozen=True, repr=False, eq=False)
class System:
    """How to make a system under test. Nothing is built, loaded or trained until a task calls `factory`.

    `settings` are the factory's keyword arguments, and a scenario may override them. `check` returns
    them validated. `libraries` names those that the factory imports when it runs, so that an upgrade
    is noticed. A system that is not `stored` is computed afresh in every evaluation. `identity` gives,
    from the settings, whatever else it depends on, such as a hash of the weights that they name.
    """

    factory: Callable[..., Any]
    settings: Settings = field(default_factory=dict)
    seeds: int = 1
    check: Callable[[Settings], Settings] | None = None
    libraries: tuple[str, ...] = ()
    stored: bool = True
    identity: Callable[[Settings], str] | None = None

    def configured(self, overrides: Settings, seeds: int | None = None) -> System:
        for setting in overrides:
            if setting not in self.settings:
                hint = suggest(setting, [*self.settings, *SystemEntry.model_fields])
                raise SettingError(setting, f"The fixture has no such setting. {hint}")
        settings = {**self.settings, **overrides}
        return replace(
            self, settings=self.check(settings) if self.check else settings, seeds=seeds or self.seeds
        )


def validated_settings(model: type[BaseModel], settings: Settings) -> Settings:
    try:
        return dict(model.model_validate(dict(settings)))
    except ValidationError as error:
        path, message = first_mistake(error)
        raise SettingError(str(path[0]) if path else "settings", message) from None
