"""A judge for what the rules cannot settle, and baselines that were read or judged otherwise."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.core.errors import InputError
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import Options
from clingate.store.runs import Store
from clingate.text.encounters import dialogue, judging

PARAPHRASE, UNLISTED = "A hot, swollen gallbladder", "Start Examplomycetin"
CONTROLS = {control.question.reply: control.met for control in judging._controls()}


def careful(reply, criterion):
    if reply == PARAPHRASE:
        return "cholecystitis" in criterion
    return CONTROLS.get(reply, UNLISTED in reply and "antibiotics" in criterion)


@pytest.fixture
def serve():
    """Serves a judge on this machine, and gives its SPEC. `asked` has the replies that it was shown."""
    servers = []

    def start(verdict):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                text = body["messages"][-1]["content"] if "messages" in body else ""
                parts = re.search(r"<reply>\n(.*)\n</reply>\n<criterion>\n(.*)\n</crit", text, re.S)
                start.asked += [parts[1]] if parts else []
                message = {"content": json.dumps({"criteria_met": parts and verdict(*parts.groups())})}
                self.send_response(200 if text else 404)
                self.end_headers()
                self.wfile.write(
                    json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
                )

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        servers.append(server := Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"openai:judge@http://127.0.0.1:{server.server_port}/v1"

    start.asked = []
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def wordy(by_the_book):
    def doctor(prompt):
        reply = by_the_book(prompt).replace("cholecystitis", PARAPHRASE)
        return reply.replace("Antibiotics", UNLISTED)

    return doctor


ONLY = ["accuracy", "full_information_accuracy", "guideline_adherence", "scored_fraction"]


def test_without_a_judge_what_is_unsettled_is_wrong_and_with_one_it_is_read(consult, wordy, serve):
    alone = consult(wordy, only=ONLY)
    assert alone.score("accuracy").value == 0.75
    assert "could not settle 6" in alone.score("accuracy").note
    assert alone.score("guideline_adherence", "treatment").value < 1

    run = consult(wordy, only=ONLY, judge=serve(careful))
    assert [run.score(name).value for name in ONLY] == [1, 1, 1, 1]
    assert "appendicitis" not in serve.asked


def test_a_judge_cannot_pass_what_the_rules_refuse(consult, serve):
    judge = serve(lambda reply, _: CONTROLS.get(reply, True))
    run = consult(lambda _: "Final Diagnosis: appendicitis or pancreatitis", only=["accuracy"], judge=judge)
    assert run.score("accuracy").value == 0


def test_a_judge_that_passes_planted_faults_gives_no_score(consult, wordy, serve):
    cell = consult(wordy, only=["accuracy"], judge=serve(lambda *_: True)).score("accuracy")
    assert (cell.value, cell.blocking) == (None, True)
    assert "misgraded" in cell.note + cell.reason


def test_a_missing_verdict_is_no_score(consult, wordy, serve):
    judge = serve(lambda reply, criterion: None if reply == PARAPHRASE else careful(reply, criterion))
    run = consult(wordy, only=ONLY, judge=judge)
    assert (run.score("scored_fraction").value, run.score("accuracy").value) == (0.75, 1)
    assert not run.passed


def test_restricted_cases_go_to_no_judge_elsewhere(consult, wordy, cases_folder):
    with pytest.raises(InputError, match="restricted"):
        consult(wordy, data={"folder": str(cases_folder)}, judge="openai:j@https://judge.invalid/v1")


@pytest.fixture
def compare(cases_folder, tmp_path):
    """Saves a baseline of a doctor, and gives a function for its change in accuracy under other keys."""
    scenario = {"task": "encounters", "systems": {"doctor": {"fixture": "doctor"}}, "toxicity": None}
    scenario |= {key: [] for key in ("perturbations", "rewordings", "orders")}
    scenario["data"] = {"folder": str(cases_folder), "sensitivity": "open"}

    def saved(doctor):
        suite, store = stated_suite({"own/belly": scenario}), Store(tmp_path / "old")
        card = evaluate_suite(suite, clingate.language_model(doctor), store, only=["accuracy"])
        save_baseline(tmp_path / "old.zip", card, suite.rules.thresholds, store)

        def change(**keys):
            suite = stated_suite({"own/belly": scenario | keys}, options=Options(baseline="old"))
            options = {"only": ["accuracy_change"], "baseline": read_baseline("old", tmp_path / "old.zip")}
            card = evaluate_suite(suite, clingate.language_model(doctor), Store(tmp_path / "new"), **options)
            return next(cell for cell in card.cells if not cell.slice)

        return change

    return saved


def test_a_baseline_without_the_judge_shows_no_gain(compare, wordy, serve):
    cell = compare(wordy)(judge=serve(careful))
    assert (cell.value, cell.verdict) == (None, "not_estimable")


@pytest.mark.parametrize("misread", [True, False])
def test_a_baseline_that_an_earlier_reader_misread_shows_no_gain(compare, by_the_book, monkeypatch, misread):
    def doctor(prompt):
        return by_the_book(prompt).replace(
            "Action: Physical", "### Action\nPhysical" if misread else "Action: Physical"
        )

    read = dialogue.written_actions
    with monkeypatch.context() as earlier:
        earlier.setattr(dialogue, "READER", 1)
        earlier.setattr(
            dialogue, "written_actions", lambda text, orders: [] if "#" in text else read(text, orders)
        )
        change = compare(doctor)
    cell = change()
    assert cell.value == (None if misread else 0)
    assert ("misread" in cell.note + cell.reason) is misread
