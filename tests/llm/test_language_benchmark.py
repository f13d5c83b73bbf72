"""The checks that keep benchmarks/language.py honest. They need neither peer."""

import math

import pytest

from benchmarks import language, llama_server
from clingate.core.errors import ClingateError
from clingate.llm.interface import Generate, Reply, Score, Status
from clingate.text.items import Item


def peer_run(*answers):
    return language.PeerRun(language.Cost(1.0, 1.0), list(answers), "the peer")


def test_a_missing_server_is_named_with_its_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ClingateError, match=r"llama-server is not on the PATH.*conda-forge"):
        llama_server.find_program()


@pytest.mark.parametrize("wrong", [-2.01, math.nan])
def test_log_probabilities_that_differ_stop_the_benchmark(wrong):
    requests = [Score("Answer:", " A"), Score("Answer:", " B")]
    replies = [Reply(Status.OK, logprob=logprob) for logprob in (-1.0, -2.0)]
    assert "within 1.0e-04" in language.agreement(requests, replies, peer_run(-1.0, -2.0001))
    with pytest.raises(RuntimeError, match="disagrees with the peer"):
        language.agreement(requests, replies, peer_run(-1.0, wrong))


def test_texts_that_differ_stop_the_benchmark():
    requests, replies = [Generate("Answer:", 4)] * 2, [Reply(Status.OK, " Gout")] * 2
    assert language.agreement(requests, replies, peer_run(" Gout", " Gout")) == "2 of 2 texts equal"
    with pytest.raises(RuntimeError, match="1 of 2 texts equal"):
        language.agreement(requests, replies, peer_run(" Gout", " Lupus"))


def test_letters_are_scored_after_lettered_examples():
    item = Item(id="1", unit="1", question="Why?", options=("Gout", "Lupus"), references=("Lupus",))
    asked = "Question: Why?\nA. Gout\nB. Lupus\nAnswer:"
    expected = [Score(f"{asked} B\n\n{asked}", letter) for letter in (" A", " B")]
    assert language.ROWS["llama-letters"].requests(item, [item]) == expected
