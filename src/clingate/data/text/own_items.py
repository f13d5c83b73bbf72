"""A user's own file of questions, as a scenario describes it under `data`."""

from __future__ import annotations

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from clingate.core.record import Declaration, mistake
from clingate.core.vocabulary import Sensitivity
from clingate.data.own_cohort import Text
from clingate.data.tables.spelling import name_key, value_key
from clingate.data.text.item import Kind
from clingate.data.text.own_answers import MOST_OPTIONS, AnswerAs


class OwnItems(Declaration):
    """The file, and which column holds what. `options` makes it multiple choice, `labels` classification."""

    file: str
    answer: Text
    question: Text | None = None
    context: Text | None = None
    options: tuple[Text, ...] | None = Field(default=None, min_length=1, max_length=MOST_OPTIONS)
    answer_as: AnswerAs | None = None
    labels: dict[Text, Text] | None = Field(default=None, min_length=2, max_length=MOST_OPTIONS)
    tolerance: float | None = Field(default=None, ge=0, lt=1)
    instructions: Text | None = None
    id: Text | None = None
    patient: Text | None = None
    split: Text | None = None
    where: dict[Text, Text] = {}
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @field_validator("options", mode="before")
    @classmethod
    def _one_column_or_several(cls, options: Any) -> Any:
        return [options] if isinstance(options, str) else options

    @field_validator("labels", mode="before")
    @classmethod
    def _values_name_themselves(cls, labels: Any) -> Any:
        if isinstance(labels, list | tuple) and not any(isinstance(label, list | dict) for label in labels):
            labels = {label: label for label in labels}
        if not isinstance(labels, dict):
            return labels
        # YAML reads yes and no as booleans, and the model should be offered the words.
        return {
            value: ("yes" if name else "no") if isinstance(name, bool) else name
            for value, name in labels.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.question is None and self.context is None:
            raise mistake("Name the column that the model reads: `question`, `context` or both.")
        if self.options is not None and self.labels is not None:
            raise mistake("Give `options` for multiple choice or `labels` for classes, not both.", "labels")
        if self.answer_as is not None and self.options is None:
            raise mistake("`answer_as` says how the answer names one of the `options`.", "answer_as")
        if self.tolerance is not None and self.kind != "qa":
            raise mistake("`tolerance` is for written answers, without `options` or `labels`.", "tolerance")
        if self.labels is not None:
            names = set(map(str.strip, self.labels.values()))
            if len(set(map(value_key, self.labels))) < len(self.labels) or len(names) < 2 or "" in names:
                raise mistake("The labels must differ, and none may be blank.", "labels")
        shown = list(map(name_key, self.shown_columns()))
        if name_key(self.answer) in shown:
            raise mistake("The model would be shown this column. Name the one with the answers.", "answer")
        if len(set(shown)) < len(shown):
            raise mistake("A column is named twice among `question`, `context` and `options`.")
        return self

    @property
    def kind(self) -> Kind:
        return "multiple_choice" if self.options else "classification" if self.labels else "qa"

    def shown_columns(self) -> list[str]:
        return [name for name in (self.context, self.question, *(self.options or ())) if name is not None]
