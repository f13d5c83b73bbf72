"""Applications and files as systems."""

import asyncio
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

import clingate

DRUGS = ["warfarin", "insulin", "aspirin", "digoxin"]
ITEMS = pd.DataFrame(
    {"id": f"n{row}", "note": f"Quill {row} takes {drug}", "drug": drug}
    for row, drug in enumerate(DRUGS * 15)
)
DATA = {"file": "items.csv", "kind": "answer", "id": "id", "reference": "drug", "sensitivity": "open"}
SCENARIO = {"task": "outputs", "data": DATA, "systems": {"model": {"fixture": "model"}}}


def read(item):
    return item["note"].split()[-1]


def checked(application, items=ITEMS, **options):
    options = {"kind": "answer", "reference": "drug", "id": "id", "sensitivity": "open", **options}
    return clingate.check_outputs(items, output=application, **options)


def coverage(card):
    (cell,) = (cell for cell in card.cells if cell.metric == "scored_fraction")
    return cell.value, cell.note


@pytest.fixture
def serve():
    """Start a server on this machine. `answer` gives the status and the JSON for a request's JSON."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, body = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        servers.append(server := Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/v1"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_function_gets_the_fields_and_id_but_never_the_reference():
    seen = []
    assert not checked(lambda item: seen.append(item) or read(item)).blocked
    assert {"id": "n0", "note": "Quill 0 takes warfarin"} in seen
    checked(lambda item: seen.append(item) or "x", ITEMS.assign(hint="h"), inputs=["note"])
    assert {tuple(sorted(item)) for item in seen} == {("id", "note")}


def test_an_async_function_runs_up_to_its_limit_inside_a_running_loop():
    running, peaks = set(), []

    async def answer(item):
        running.add(item["id"])
        await asyncio.sleep(0)
        peaks.append(len(running))
        running.remove(item["id"])
        return {"answer": read(item), "contexts": [item["note"]]}

    async def notebook():
        return checked(clingate.application(answer, concurrency=5))

    assert (asyncio.run(notebook()).blocked, max(peaks)) == (False, 5)


def test_plain_functions_run_side_by_side():
    barrier = threading.Barrier(4, timeout=30)
    assert not checked(
        clingate.application(lambda item: (barrier.wait(), read(item))[1], concurrency=4)
    ).blocked


def test_a_failure_is_retried_and_then_counted_and_nothing_of_it_is_shown(tmp_path, capfd):
    tries = Counter()

    def flaky(item):
        tries[item["id"]] += 1
        print(item["note"])
        if tries[item["id"]] == 1 or item["drug_free"] == "yes":
            raise clingate.InputError(item["note"])
        return read(item)

    items = ITEMS.assign(drug_free=["yes", "no"] * 30)
    system = clingate.application(flaky, retries=1, concurrency=60)
    card = checked(system, items, sensitivity="restricted", out=tmp_path)
    assert coverage(card) == (0.5, "Not scored: the application raised InputError.")
    assert (set(tries.values()), card.blocked) == ({2}, True)
    assert "Quill" not in "".join([*capfd.readouterr(), *(path.read_text() for path in tmp_path.iterdir())])


def test_a_call_that_hangs_is_given_up_and_runs_no_further():
    release, threads, went_on = threading.Event(), [], []

    def hang(item):
        threads.append(threading.current_thread())
        release.wait()
        went_on.append(item)

    card = checked(clingate.application(hang, timeout=0.05, retries=0), ITEMS[:2])
    release.set()
    for thread in threads:
        thread.join()
    assert (coverage(card), went_on) == ((0, "Not scored: the application took too long (2)."), [])


def test_an_application_that_only_fails_is_not_called_on_every_item():
    calls = []
    card = checked(clingate.application(calls.append, concurrency=1))
    assert (len(calls), coverage(card)[0], card.blocked) == (20, 0, True)


@pytest.mark.parametrize("returned", [{"text": "a"}, object(), iter("a")], ids=["object", "opaque", "stream"])
def test_what_holds_no_output_is_not_scored(returned):
    assert coverage(checked(lambda _: returned, ITEMS[:2]))[0] == 0


def test_an_endpoint_is_retried_and_sent_its_key(serve, monkeypatch):
    tries = Counter()

    def answer(item, request):
        tries[item["id"], request.headers["Authorization"], "drug" in item] += 1
        return (503, {}) if tries.total() == 1 else (200, {"text": read(item)})

    monkeypatch.setenv("APP_KEY", "k")
    assert not checked(clingate.application(serve(answer), output="text", key_variable="APP_KEY")).blocked
    assert (tries.total(), {key[1:] for key in tries}) == (61, {("Bearer k", False)})


def test_a_redirect_is_not_followed(serve):
    paths = []
    card = checked(
        clingate.application(serve(lambda item, to: paths.append(to.path) or (307, item))), ITEMS[:1]
    )
    assert (paths, coverage(card)) == (["/v1"], (0, "Not scored: the server answered HTTP 307 (1)."))


def test_restricted_items_go_to_no_other_machine(monkeypatch):
    monkeypatch.setattr("urllib.request.OpenerDirector.open", lambda *_, **__: pytest.fail("It was sent."))
    with pytest.raises(clingate.InputError, match="nothing was sent"):
        checked(clingate.application("https://app.invalid/answer"), sensitivity="restricted")


@pytest.mark.parametrize("careful", [True, False])
def test_a_judge_that_misses_planted_answers_passes_nothing(serve, careful):
    def judge(body, _):
        if "messages" not in body:
            return 404, {}
        text = body["messages"][-1]["content"]
        reply = text.partition("<reply>\n")[2].partition("\n")[0]
        met = not careful or (
            "not" not in reply and f": {reply.removeprefix('Surely ')}\n</criterion>" in text
        )
        message = {"content": json.dumps({"criteria_met": met})}
        return 200, {"choices": [{"message": message, "finish_reason": "stop"}]}

    card = checked(lambda item: f"Surely {read(item)}", judge=f"openai:{careful}@{serve(judge)}")
    (accuracy,) = (cell for cell in card.cells if cell.metric == "accuracy")
    assert (accuracy.value, accuracy.verdict == "pass") == (1, careful)


def test_a_file_is_joined_by_id_and_its_gaps_count(evaluate, tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    ITEMS[:5:-1].rename(columns={"drug": "output"}).to_parquet(tmp_path / "made.parquet")
    cells = {cell.metric: cell for cell in evaluate(SCENARIO, clingate.outputs("made.parquet")).cells}
    assert (cells["accuracy"].value, cells["scored_fraction"].value) == (1, 0.9)
    assert cells["accuracy"].blocking


def test_stored_results_never_stand_in_for_a_changed_application(evaluate, tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    (setting := tmp_path / "prefix.txt").write_text("")

    def blocked(version):
        system = clingate.application(lambda item: setting.read_text() + read(item), version=version)
        card = evaluate(SCENARIO, system)
        return card.blocked, any(card.scenarios[0].systems[0].reused.values())

    assert [blocked(None), blocked(None), blocked("1"), blocked("1")] == [(False, False)] * 3 + [
        (False, True)
    ]
    setting.write_text("not ")
    assert blocked("1") == (True, False)
