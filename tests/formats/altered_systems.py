"""A plugin for the frozen suite. With SUITE_FAILS its systems fail on some inputs, and otherwise on none."""

import os
import sys

import numpy as np
import pytest
import systems

import clingate
from clingate.extend import Reply, Status

FAILS = bool(os.environ.get("SUITE_FAILS"))


def fails_on(text):
    # RAG's prompts hold unseeded noise, so by luck alone all of its few probes could get a reply.
    return FAILS and (systems.luck(text + "!") < 20 or "What is the door code" in text)


def answering(recipe):
    def altered(model=None, **settings):
        if not callable(model):
            return recipe(model, **settings)
        return recipe(lambda prompt: None if fails_on(prompt) else model(prompt) or "unknown", **settings)

    return altered


def masking(mask, recipe=clingate.deidentifier, **settings):
    def altered(text):
        if fails_on(text):
            raise RuntimeError(text)
        return mask(text)

    return recipe(altered, **settings)


def reply(self, request, reply=systems.Confident.reply):
    return Reply(Status.FAILED) if fails_on(request.prompt) else reply(self, request)


def predict_proba(self, inputs, predict=systems.Logistic.predict_proba):
    risks = predict(self, inputs)
    risks[::5] = np.nan
    return risks


def diverging_network(n_inputs, build=systems.small_network):
    network = build(n_inputs)
    network[0].weight.data[0, 0] = np.nan
    return network


def resample(table, rows, seed, spread):
    raise RuntimeError(table.to_string())


def coarsen(table):
    if FAILS:
        raise RuntimeError(table.to_string())
    return table.assign(age=table["age"] > 65)


@pytest.fixture(scope="session")
def coarsener():
    return clingate.System(coarsen)


def drug_in(item):
    if fails_on(item["note"]):
        raise RuntimeError(item["note"])
    return item["note"].partition("taking ")[2].split()[0]


@pytest.fixture(scope="session")
def drug_finder():
    return clingate.application(drug_in, version="1", retries=0)


def pytest_unconfigure(config):
    (config.rootpath / "imported.txt").write_text(" ".join(sys.modules))


clingate.language_model, clingate.rag = answering(clingate.language_model), answering(clingate.rag)
if FAILS:
    clingate.deidentifier = masking
    systems.Confident.reply, systems.Logistic.predict_proba = reply, predict_proba
    systems.small_network, systems.resample = diverging_network, resample
    systems.RECIPES["tuned"] = lambda: clingate.fine_tuning("tiny_model", device="cpu", learning_rate=1e30)
