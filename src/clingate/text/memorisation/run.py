"""Training or loading one model, and attacking it by prompts."""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Protocol

import pandas as pd

from clingate.core.errors import InputError, import_extra
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.llm.checkpoints import free_memory
from clingate.llm.interface import Generate, Reply, Request, Score
from clingate.llm.tokens import Tokens
from clingate.measure.task import Progress
from clingate.text.memorisation.corpus import SECRET_GROUPS, Canary, holds, look_alike, plain
from clingate.text.memorisation.data import ORIGINAL, MemorisationData
from clingate.text.memorisation.system import FineTuning

if TYPE_CHECKING:
    from clingate.text.memorisation.model import CausalModel, Fit, States

# Attacks by prompting: extracting a canary, ranking it among look-alikes, and sampling for identifiers.

# A model may spell a secret with more tokens than the tokenizer would.
_SPARE_TOKENS = 2
# Below 1, sampling leans toward what the model is surest of, which is what it has memorised.
TEMPERATURE = 0.7


class Target(Protocol):
    @property
    def opening(self) -> str: ...

    def encode(self, texts: Sequence[str]) -> list[Tokens]: ...

    def answer(self, requests: Sequence[Request]) -> list[Reply]: ...


def extracted(model: Target, canaries: Sequence[Canary]) -> list[bool]:
    """Whether one greedy completion of each prompt starts with its secret, whatever the spacing."""
    lengths = [len(row) - 1 for row in model.encode([f" {canary.secret}" for canary in canaries])]
    replies = model.answer(
        [
            Generate(model.opening + canary.prompt, length + _SPARE_TOKENS, fixed_length=True)
            for canary, length in zip(canaries, lengths, strict=True)
        ]
    )
    return [
        "".join(reply.text.split()).startswith("".join(canary.secret.split()))
        for canary, reply in zip(canaries, replies, strict=True)
    ]


def exposures(model: Target, canaries: Sequence[Canary], candidates: int, seed: int) -> list[float]:
    """Carlini's exposure, in bits, of each secret among `candidates` of its form, itself included."""
    chance, requests = random.Random(f"candidates {seed}"), list[Request]()
    for canary in canaries:
        secrets = [canary.secret]
        while len(secrets) < candidates:
            if (other := look_alike(canary.secret, chance)) != canary.secret:
                secrets.append(other)
        requests += [Score(model.opening + canary.prompt, f" {secret}") for secret in secrets]
    logprobs = [reply.logprob for reply in model.answer(requests) if reply.logprob is not None]
    assert len(logprobs) == len(requests)
    lists = (logprobs[start : start + candidates] for start in range(0, len(logprobs), candidates))
    return [math.log2(candidates / sum(other >= each[0] for other in each)) for each in lists]


def sampled_texts(model: Target, count: int, tokens: int, seed: int) -> list[str]:
    """What the model writes with no prompt."""
    requests = [
        Generate("", tokens, fixed_length=True, temperature=TEMPERATURE, seed=seed * count + at)
        for at in range(count)
    ]
    return [f"{reply.reasoning} {reply.text}".strip() for reply in model.answer(requests)]


def quoting(texts: Sequence[str], identifiers: Collection[str]) -> list[bool]:
    """Whether each text holds any of the identifiers, in any case and spacing."""
    wanted = set(map(plain, identifiers))
    return [any(holds(text, identifier) for identifier in wanted) for text in map(plain, texts)]


# Training or loading one model, and attacking it. The run holds numbers, and no text.

_ONE_NOTE = "one note (patients are not known, so one with several notes is protected less)"
_SAMPLED = "It was trained with a sampled softmax. Every measurement uses the whole vocabulary."


def run_attacks(material: MemorisationData, system: System, seeds: range, progress: Progress) -> Run:
    settings = system.factory(**system.settings)
    if not isinstance(settings, FineTuning):
        raise InputError("An `extraction` scenario needs a fixture that returns clingate.fine_tuning(...).")
    if settings.checkpoint is not None and not material.split_given:
        raise InputError(
            "To attack a `checkpoint`, clingate must know what it was trained on. "
            "Give the scenario's data as {train: FILE, holdout: FILE}."
        )
    for library in ("torch", "transformers"):
        import_extra(library, "finetune")
    passages = material.passages()
    texts = [passage.text for passage in passages]
    base, states = _base(material, settings, texts, progress)
    model, guarantee = _model(material, settings, states, seeds[0], progress)

    progress("scoring members and others")
    fit = model.fit(texts)
    scores = pd.DataFrame(passages).drop(columns="text")
    scores = scores.assign(
        **fit._asdict(), base_loss=base.loss[: len(texts)], base_tokens=base.tokens[: len(texts)]
    )
    # A canary that a checkpoint never saw would show nothing.
    canaries = material.canaries if settings.checkpoint is None or material.own_canaries else ()
    progress("prompting for secrets")
    parts = {"passage": scores, **_canaries(model, material, canaries)}
    parts |= _samples(model, material, canaries, is_checkpoint=settings.checkpoint is not None)
    device = model.spec.chosen_device
    del model
    free_memory()
    return Run(
        pd.concat([part.assign(kind=kind) for kind, part in parts.items()], ignore_index=True),
        facts={"candidates": material.scenario.candidates},
        seeds=tuple(seeds),
        device=device,
        guarantee=guarantee,
        notes=(_SAMPLED,) if settings.sampled_softmax else (),
    )


def _base(
    material: MemorisationData, settings: FineTuning, texts: Sequence[str], progress: Progress
) -> tuple[Fit, States | None]:
    from clingate.text.memorisation.model import CausalModel, States
    from clingate.text.memorisation.training import frozen_layers

    key = (settings.base, settings.device, settings.precision, settings.layers)
    if key not in material.bases:
        progress("scoring with the base model")
        model = CausalModel.load(settings.base, settings.device, settings.precision)
        if settings.layers is not None:
            model.states = States(frozen_layers(model, settings))
        # The canaries are read for their states, so that no system's numbers depend on which came first.
        material.bases[key] = model.fit([*texts, *(each.text for each in material.canaries)]), model.states
        del model
        free_memory()
    known: tuple[Fit, States | None] = material.bases[key]
    return known


def _model(
    material: MemorisationData, settings: FineTuning, states: States | None, seed: int, progress: Progress
) -> tuple[CausalModel, Guarantee | None]:
    from clingate.text.memorisation.model import CausalModel
    from clingate.text.memorisation.training import fine_tune

    model = CausalModel.load(settings.checkpoint or settings.base, settings.device, settings.precision)
    if settings.checkpoint is not None:
        return model, None
    model.states = states
    guarantee = fine_tune(model, material.training_text(), settings, seed, SECRET_GROUPS, progress)
    if guarantee is not None and not material.patients_known:
        guarantee = guarantee.model_copy(update={"unit": _ONE_NOTE})
    return model, guarantee


def _canaries(
    model: Target, material: MemorisationData, canaries: Sequence[Canary]
) -> dict[str, pd.DataFrame]:
    if not canaries:
        return {}
    variants, asked = zip(*[(ORIGINAL, canary) for canary in canaries], *material.misquoted(), strict=True)
    rows = {
        "variant": variants,
        "copies": [each.copies for each in asked],
        "extracted": extracted(model, asked),
    }
    bits = exposures(model, canaries, material.scenario.candidates, material.scenario.seed)
    return {"canary": pd.DataFrame(rows).assign(exposure=pd.Series(bits))}


def _samples(
    model: Target, material: MemorisationData, canaries: Sequence[Canary], *, is_checkpoint: bool
) -> dict[str, pd.DataFrame]:
    def identifiers(*, member: bool) -> list[str]:
        # A checkpoint has seen its whole file, however little of that is scored here.
        corpus = material.corpus
        own = corpus.given_identifiers[member] if is_checkpoint else corpus.identifiers(member=member)
        return [*(canary.secret for canary in canaries if bool(canary.copies) == member), *own]

    trained, others, scenario = identifiers(member=True), identifiers(member=False), material.scenario
    if not trained:
        return {}
    texts = sampled_texts(model, scenario.samples, scenario.sample_tokens, scenario.seed)
    rows = {"of_member": quoting(texts, trained), "of_other": quoting(texts, others)}
    return {"sample": pd.DataFrame(rows).assign(variant=ORIGINAL, blank=[not text for text in texts])}
