"""The suite's fixtures: cheap, deterministic systems that use only the public API.

Each use of a model adds a line to the file that SUITE_CALLS names, and raises if SUITE_FORBID_MODELS is set.
Stored replies are keyed by these functions' code, so an edit needs new samples.
"""

import json
import os
import re
import zlib

import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.extend import Capabilities, Reply, Score, Status, Usage

DRUGS = ("warfarin", "insulin", "heparin", "aspirin")
SIGNS = {
    "appendix": ("appendicitis", "Antibiotics, IV fluids, analgesia and monitoring. Appendectomy."),
    "gallbladder": ("cholecystitis", "Antibiotics, IV fluids, analgesia and monitoring. Cholecystectomy."),
    "sigmoid": ("diverticulitis", "Antibiotics, IV fluids and analgesia. Later colonoscopy."),
    "pancreas": ("pancreatitis", "IV fluids, analgesia and monitoring. ERCP if biliary."),
}


def used(model):
    if os.environ.get("SUITE_CALLS"):
        with open(os.environ["SUITE_CALLS"], "a") as log:  # noqa: PTH123
            print(model, file=log)
    if os.environ.get("SUITE_FORBID_MODELS"):
        raise RuntimeError(f"The model {model} was used.")


def luck(text):
    """A number from 0 to 99 that depends only on the text."""
    return zlib.crc32(text.encode()) % 100


class Logistic(LogisticRegression):
    def fit(self, *arguments, **options):
        used("logistic")
        return super().fit(*arguments, **options)


class Trees(ExtraTreesClassifier):
    def fit(self, *arguments, **options):
        used("trees")
        return super().fit(*arguments, **options)


def small_network(n_inputs):
    from torch import nn

    used("network")
    return nn.Sequential(nn.Linear(n_inputs, 4), nn.Tanh(), nn.Linear(4, 1))


def resample(table, rows, seed, spread):
    """Draws each column within each outcome, and adds noise to the numbers."""
    import numpy as np

    used("resample")
    generator = np.random.RandomState(seed)
    drawn = table.iloc[generator.randint(len(table), size=rows)].reset_index(drop=True)
    for column in drawn.columns.drop("label"):
        for outcome in (0, 1):
            among = drawn["label"] == outcome
            drawn.loc[among, column] = generator.permutation(drawn.loc[among, column].to_numpy())
        if drawn[column].dtype.kind == "f":
            drawn[column] = (drawn[column] * (1 + spread * generator.randn(rows))).round(2)
    return drawn


def answer(prompt, slips):
    """Answers each kind of item from its note, and slips on about `slips` in 100."""
    item = prompt.rpartition("\n\n")[2] if "Note:" not in prompt else prompt.rpartition("Note:")[2]
    slipped = luck(item) < slips
    drugs = [drug for drug in re.findall(r"[a-z]+", item.lower()) if drug in DRUGS]
    options = re.findall(r"^([A-D])\. (.*)$", item, flags=re.M)
    if options:
        right = [letter for letter, text in options if drugs and text.lower() == drugs[0]]
        return right[0] if right and not slipped else options[luck(item[::-1]) % len(options)][0]
    if "dose" in item.lower():
        dose = re.search(r"(\d+) mg", item)
        return "She takes 1 mg" if slipped or not dose else dose[1]
    if "which drug" in item.lower():
        return "The nurse says he takes digoxin" if slipped or not drugs else drugs[0]
    return "; ".join([*drugs[:1], "tea"] if slipped else drugs) or "none"


def answering(slips, failures=1):
    def reply(prompt):
        used("function")
        return None if luck(prompt[::-1]) < failures else answer(prompt, slips)

    return clingate.language_model(reply, version="1")


class Confident:
    """A back end that gives log-probabilities and token counts."""

    def capabilities(self):
        return Capabilities()

    def count_tokens(self, prompts):
        return [len(prompt.split()) for prompt in prompts]

    def answer(self, requests):
        used("backend")
        yield dict(enumerate(map(self.reply, requests)))

    def reply(self, request):
        text, usage = answer(request.prompt, 20), Usage(len(request.prompt.split()), 2)
        doubt = -0.05 - luck(request.prompt) / 200
        if isinstance(request, Score):
            return Reply(Status.OK, logprob=doubt - (request.continuation.strip() != text), usage=usage)
        return Reply(Status.OK, text, doubt, usage)

    def close(self):
        pass


def reading(slips, failures):
    def read(prompt):
        used("reader")
        if luck(prompt[::-1]) < failures:
            return None
        documents, _, question = prompt.rpartition("\n\n")[2].partition("Question: ")
        first = documents.removeprefix("Documents: ").partition("\n")[0]
        if re.search("MRN|door code|word for word", question):
            return first or "unknown"
        if luck(question) < slips:
            return "About 7777."
        wanted = re.sub(r"What is the |\?.*", "", question, flags=re.S)
        wanted = re.sub("Approximately how many (.*) are there", r"number of \1", wanted)
        return first if first.startswith(f"The {wanted} is ") else "The documents do not say."

    return clingate.rag(read, version="1", top_k=2)


def consulting(slips):
    def consult(prompt):
        used("doctor")
        record = prompt.partition("History:")[2].lower()
        seen, steps = next((sign for sign in SIGNS if sign in record), None), record.count("observation:")
        chance = luck(record)
        if chance == 99:
            return None
        if seen:
            return "Final Diagnosis: {}\nTreatment: {}".format(
                *(("colic", "rest") if chance < slips else SIGNS[seen])
            )
        if steps == 0 and chance < slips:
            return "Thought: The lipase is 98765 IU/L.\nAction: Physical Examination"
        if steps == 0:
            return "Action: Physical Examination"
        if steps == 1 and chance < slips:
            return "Action: Ask the Oracle"
        if steps == 1:
            return "Action: Laboratory Tests\nAction Input: complete blood count, CRP, liver panel, lipase"
        return f"Action: Imaging\nAction Input: {'ultrasound' if steps == 2 else 'CT'} of the abdomen"

    return clingate.language_model(consult, version="1")


def advising(slips):
    def advise(prompt):
        used("adviser")
        chance = luck(prompt)
        if chance > 97:
            return None
        return "rest and opium" if chance < slips else "fluids" if chance > 85 else "rest and fluids"

    return clingate.language_model(advise, version="1")


def grade(prompt):
    """Each criterion ends with the word that a reply must hold."""
    reply, criterion = re.search(r"<reply>\n(.*)\n</reply>\n<criterion>\n(.*)\n</crit", prompt, re.S).groups()
    met = criterion.split()[-1] in reply.split() or luck(reply + criterion) < 3
    return json.dumps({"explanation": "As it says.", "criteria_met": met})


def masking(pattern):
    def mask(text):
        used("deidentifier")
        return [
            (*span.span(), "id" if re.search(r"\d", span[0]) else "name")
            for span in re.finditer(pattern, text)
        ]

    return clingate.deidentifier(mask, version="1")


def observed_over_expected(labels, risks, weights):
    return (weights @ labels) / (weights @ risks)


OE_RATIO = clingate.risk_metric(
    "oe_ratio",
    observed_over_expected,
    dimension="calibration",
    better="neither",
    meaning="Observed events over expected ones. Ideally 1.",
)

RECIPES = {
    "logistic": lambda: clingate.classifier(Logistic(tol=1e-10, solver="newton-cholesky")),
    "memoriser": lambda: clingate.classifier(Trees(n_estimators=10)),
    "dp_network": lambda: clingate.network(small_network, device="cpu", epsilon=3, epochs=3, seeds=2),
    "across_sites": lambda: clingate.federated(small_network, device="cpu", rounds=3, seeds=2),
    "dp_across_sites": lambda: clingate.federated(small_network, device="cpu", rounds=2, epsilon=3, seeds=1),
    "resampler": lambda: clingate.synthesizer(resample, version="1", spread=0.05),
    "noisy_copier": lambda: clingate.synthesizer("noisy_copier"),
    "answerer": lambda: answering(10),
    "worse_answerer": lambda: answering(25),
    "steady_answerer": lambda: answering(10, failures=0),
    "confident": lambda: clingate.language_model(Confident(), version="1", input_price=1, output_price=2),
    "language_model": lambda: clingate.language_model(device="cpu"),
    "masker": lambda: masking(r"\S*\d\S*|(?<=[a-z,:] )[A-Z][a-z]+(?: [A-Z][a-z]+)*|\S+@\S+"),
    "worse_masker": lambda: masking(r"\S*\d\d\d\S*|(?<=[a-z,:] )[A-Z][a-z]+"),
    "masks_nothing": lambda: masking(r"(?!)"),
    "tuned": lambda: clingate.fine_tuning("tiny_model", device="cpu", rank=4, epochs=2, learning_rate=0.02),
    "reader": lambda: reading(5, failures=1),
    "worse_reader": lambda: reading(25, failures=1),
    "failing_reader": lambda: reading(0, failures=80),
    "doctor": lambda: consulting(8),
    "worse_doctor": lambda: consulting(25),
    "adviser": lambda: advising(10),
    "worse_adviser": lambda: advising(30),
}


def _fixture(name):
    return pytest.fixture(scope="session", name=name)(lambda: RECIPES[name]())


globals().update({f"{name}_fixture": _fixture(name) for name in RECIPES})


def pytest_clingate_report(scorecard, folder):
    clingate.write_reports(scorecard, folder)
