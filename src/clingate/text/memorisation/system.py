"""The recipe of a causal language model that clingate fine-tunes, or that the user has."""

from functools import partial
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from clingate.core.record import ConfigModel, config_error
from clingate.core.scenario import Settings, System, validated_settings
from clingate.llm.checkpoints import checkpoint_digest, checkpoint_folder

_LIBRARIES = ("torch", "transformers", "peft", "opacus")
_OF_ANY_MODEL = ("base", "checkpoint", "device", "precision")


class FineTuning(ConfigModel):
    """Settings of training. `batch_size` counts passages, or under privacy the patients expected."""

    base: str
    checkpoint: str | None = None
    device: str = "auto"
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    epsilon: float | None = Field(default=None, gt=0)
    delta: float | None = Field(default=None, gt=0, lt=1)
    clip: float = Field(default=0.1, gt=0)
    layers: int | None = Field(default=None, ge=1)
    rank: int = Field(default=16, ge=1)
    epochs: int = Field(default=3, ge=1)
    batch_size: int = Field(default=64, ge=1)
    learning_rate: float = Field(default=1e-3, gt=0)
    sampled_softmax: int | None = Field(default=None, ge=2)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.checkpoint is not None:
            for name, field in type(self).model_fields.items():
                if name not in _OF_ANY_MODEL and getattr(self, name) != field.default:
                    raise config_error("A `checkpoint` is attacked as it is, and not trained.", name)
        elif self.precision != "fp32":
            raise config_error(
                "Training is in fp32. Only a `checkpoint` can have another precision.", "precision"
            )
        if self.delta is not None and self.epsilon is None:
            raise config_error("It has no effect without `epsilon`.", "delta")
        return self


def fine_tuning(base: str, *, checkpoint: str | None = None, **settings: Any) -> System:
    """Make the recipe of a language model that is fine-tuned on a scenario's notes.

    Parameters
    ----------
    base
        The pretrained model: a folder, or a name on the Hugging Face hub. LoRA adapters are trained on it.
    checkpoint
        A model that you trained from `base`. Nothing is then trained, and the attacks are run on it.
    **settings
        Such as `epochs`, or `epsilon` to train by DP-SGD. A scenario can override any of them.

    Examples
    --------
    >>> fine_tuning("distilbert/distilgpt2", epsilon=3, layers=1).settings["rank"]
    16
    """
    check = partial(validated_settings, FineTuning)
    given = check({"base": base, "checkpoint": checkpoint, **settings})
    return System(FineTuning, given, check=check, libraries=_LIBRARIES, identity=_weights)


def _weights(settings: Settings) -> str:
    names = filter(None, (settings["base"], settings["checkpoint"]))
    return " ".join(checkpoint_digest(checkpoint_folder(name)) for name in names)
