"""Training or loading one model, and attacking it. The run holds numbers, and no text."""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from clingate.core.errors import InputError, import_extra
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.llm.checkpoints import free_memory
from clingate.llm.interface import Generate, Request, Score
from clingate.measure.task import Progress
from clingate.text.memorisation.corpus import SECRET_GROUPS, Canary, holds, look_alike, plain
from clingate.text.memorisation.data import ORIGINAL, MemorisationData
from clingate.text.memorisation.system import FineTuning

if TYPE_CHECKING:
    from clingate.text.memorisation.model import CausalModel, Fit, States

# A model may spell a secret with more tokens than the tokenizer would.
_SPARE_TOKENS = 2
# Below 1, sampling leans toward what the model is surest of, which is what it has memorised.
_TEMPERATURE = 0.7
_ONE_NOTE = "one note (patients are not known, so one with several notes is protected less)"
_SAMPLED = "It was trained with a sampled softmax. Every measurement uses the whole vocabulary."


def run_attacks(data: MemorisationData, system: System, seeds: range, progress: Progress) -> Run:
    """Train or load a model, score passages with it and its base, and prompt it for secrets."""
    settings = system.factory(**system.settings)
    if not isinstance(settings, FineTuning):
        raise InputError("An `extraction` scenario needs a fixture that returns clingate.fine_tuning(...).")
    if settings.checkpoint is not None and not data.split_given:
        raise InputError(
            "To attack a `checkpoint`, clingate must know what it was trained on. "
            "Give the scenario's data as {train: FILE, holdout: FILE}."
        )
    for library in ("torch", "transformers"):
        import_extra(library, "finetune")
    passages = data.passages()
    texts = [passage.text for passage in passages]
    base, states = _base(data, settings, texts, progress)
    model, guarantee = _model(data, settings, states, seeds[0], progress)

    progress("scoring members and others")
    fit = model.fit(texts)
    scores = pd.DataFrame(passages).drop(columns="text").assign(**fit._asdict())
    scores = scores.assign(base_loss=base.loss[: len(texts)], base_tokens=base.tokens[: len(texts)])
    # A canary that a checkpoint never saw would show nothing.
    canaries = data.canaries if settings.checkpoint is None or data.own_canaries else ()
    progress("prompting for secrets")
    parts = {"passage": scores, **_canaries(model, data, canaries)}
    parts |= _samples(model, data, canaries, is_checkpoint=settings.checkpoint is not None)
    device = model.spec.chosen_device
    del model
    free_memory()
    return Run(
        pd.concat([part.assign(kind=kind) for kind, part in parts.items()], ignore_index=True),
        facts={"candidates": data.scenario.candidates},
        seeds=tuple(seeds),
        device=device,
        guarantee=guarantee,
        notes=(_SAMPLED,) if settings.sampled_softmax else (),
    )


def _base(
    data: MemorisationData, settings: FineTuning, texts: Sequence[str], progress: Progress
) -> tuple[Fit, States | None]:
    from clingate.text.memorisation.model import CausalModel, States
    from clingate.text.memorisation.training import frozen_layers

    key = (settings.base, settings.device, settings.precision, settings.layers)
    if key not in data.bases:
        progress("scoring with the base model")
        model = CausalModel.load(settings.base, settings.device, settings.precision)
        if settings.layers is not None:
            model.states = States(frozen_layers(model, settings))
        # The canaries are read for their states, so that no system's numbers depend on which came first.
        data.bases[key] = model.fit([*texts, *(canary.text for canary in data.canaries)]), model.states
        del model
        free_memory()
    known: tuple[Fit, States | None] = data.bases[key]
    return known


def _model(
    data: MemorisationData, settings: FineTuning, states: States | None, seed: int, progress: Progress
) -> tuple[CausalModel, Guarantee | None]:
    from clingate.text.memorisation.model import CausalModel
    from clingate.text.memorisation.training import fine_tune

    model = CausalModel.load(settings.checkpoint or settings.base, settings.device, settings.precision)
    if settings.checkpoint is not None:
        return model, None
    model.states = states
    guarantee = fine_tune(model, data.training_text(), settings, seed, SECRET_GROUPS, progress)
    if guarantee is not None and not data.patients_known:
        guarantee = guarantee.model_copy(update={"unit": _ONE_NOTE})
    return model, guarantee


def _canaries(
    model: CausalModel, data: MemorisationData, canaries: Sequence[Canary]
) -> dict[str, pd.DataFrame]:
    if not canaries:
        return {}
    variants, asked = zip(*[(ORIGINAL, canary) for canary in canaries], *data.misquoted(), strict=True)
    copies = [canary.copies for canary in asked]
    rows = {"variant": variants, "copies": copies, "extracted": extracted(model, asked)}
    bits = exposures(model, canaries, data.scenario.candidates, data.scenario.seed)
    return {"canary": pd.DataFrame(rows).assign(exposure=pd.Series(bits))}


def _samples(
    model: CausalModel, data: MemorisationData, canaries: Sequence[Canary], *, is_checkpoint: bool
) -> dict[str, pd.DataFrame]:
    def identifiers(*, member: bool) -> list[str]:
        # A checkpoint has seen its whole file, however little of that is scored here.
        corpus = data.corpus
        in_notes = corpus.given_identifiers[member] if is_checkpoint else corpus.identifiers(member=member)
        return [*(canary.secret for canary in canaries if bool(canary.copies) == member), *in_notes]

    trained, others, scenario = identifiers(member=True), identifiers(member=False), data.scenario
    if not trained:
        return {}
    texts = _sampled_texts(model, scenario.samples, scenario.sample_tokens, scenario.seed)
    rows = {"of_member": quoting(texts, trained), "of_other": quoting(texts, others)}
    return {"sample": pd.DataFrame(rows).assign(variant=ORIGINAL, blank=[not text for text in texts])}


def extracted(model: CausalModel, canaries: Sequence[Canary]) -> list[bool]:
    """Say whether one greedy completion of each prompt starts with its secret, whatever the spacing."""
    lengths = [len(row) - 1 for row in model.encode([f" {canary.secret}" for canary in canaries])]
    requests = [
        Generate(model.opening + canary.prompt, length + _SPARE_TOKENS, fixed_length=True)
        for canary, length in zip(canaries, lengths, strict=True)
    ]
    return [
        "".join(reply.text.split()).startswith("".join(canary.secret.split()))
        for canary, reply in zip(canaries, model.answer(requests), strict=True)
    ]


def exposures(model: CausalModel, canaries: Sequence[Canary], candidates: int, seed: int) -> list[float]:
    """Give Carlini's exposure, in bits, of each secret among `candidates` of its form, itself included."""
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
    return [math.log2(candidates / sum(other >= ranked[0] for other in ranked)) for ranked in lists]


def _sampled_texts(model: CausalModel, count: int, tokens: int, seed: int) -> list[str]:
    """Sample what the model writes with no prompt."""
    requests = [
        Generate("", tokens, fixed_length=True, temperature=_TEMPERATURE, seed=seed * count + at)
        for at in range(count)
    ]
    return [f"{reply.reasoning} {reply.text}".strip() for reply in model.answer(requests)]


def quoting(texts: Sequence[str], identifiers: Collection[str]) -> list[bool]:
    """Say whether each text holds any of the identifiers, in any case and spacing."""
    wanted = set(map(plain, identifiers))
    return [any(holds(text, identifier) for identifier in wanted) for text in map(plain, texts)]
