"""After each fault: no false green, no half a report, finished work kept, and the same values again."""

import json
import os
import subprocess
import sys

import pytest

from clingate.core.files import file_digest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scale")]

KILL = "os.kill(os.getpid(), signal.SIGKILL)"
# Every write of clingate's ends with fsync.
FULL_DISK = """
def full(_, os=os):
    raise OSError(28, os.strerror(28))
os.fsync = full
"""


def assert_not_green(result):
    assert result.status != 0, result.output
    assert "INTERNALERROR" not in result.output
    for path in result.out.iterdir():
        assert not path.name.endswith(".part")
        assert path.suffix != ".html" or path.read_text().rstrip().endswith("</html>")
    if (result.out / "scorecard.json").exists():
        assert (result.card["blocked"], result.card["complete"]) == (True, False)
    else:
        assert not (result.out / "report.html").exists()


@pytest.mark.parametrize(
    ("fault", "options", "said"),
    [
        (KILL, (), ""),
        (KILL, ("-n", "2"), "died"),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(60)", (), "interrupted"),
        (FULL_DISK, (), "No space left on device"),
        ("np.empty(2**50)", (), "MemoryError"),
    ],
    ids=["pytest killed", "xdist worker killed", "Ctrl-C", "full disk", "out of memory"],
)
def test_a_fault_in_mid_run(fragile, undisturbed, fault, options, said):
    for name in ("scorecard.json", "report.html", "pytest.html"):
        fragile.write(f"reports/{name}", (undisturbed.out / name).read_text())
    fragile.write("fault", fault)
    result = fragile.pytest(*options)
    assert_not_green(result)
    assert said in result.output

    again = fragile.pytest()
    assert (again.status, again.values) == (0, undisturbed.values)
    assert "model" in again.trained
    assert "first" not in again.trained


def test_damaged_runs_and_scores_are_made_again(fragile, undisturbed):
    first = fragile.pytest()
    store = fragile.root.parent / "store"
    (system,) = (each for each in first.card["scenarios"][0]["systems"] if each["name"] == "model")
    cut, flipped = (store / f"runs/{key}.zip" for key in (system["run"], *system["further_runs"].values()))
    cut.write_bytes(cut.read_bytes()[:-50])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    for score in (store / "scores").iterdir():
        score.write_text(score.read_text().replace('"value":0.', '"value":0.9'))

    again = fragile.pytest()
    assert (again.status, again.values) == (0, undisturbed.values)
    assert again.output.count("computed in") == 2


def test_two_evaluations_share_a_store_and_leave_the_data_folder_alone(fragile, undisturbed):
    data = fragile.root.parent / "data"
    data.mkdir()
    cohort = (fragile.root / "cohort.csv").rename(data / "cohort.csv")
    fragile.replace("evals/tabular_own/death.yaml", "cohort.csv", str(cohort))
    cohort.chmod(0o400), data.chmod(0o500)
    before = (file_digest(cohort), data.stat().st_mtime_ns)
    # The one that trains first waits until the other is running too.
    marks = fragile.root.parent / "store/active"
    wait = f"""\
        from clingate.store.reads import unrecorded
        with unrecorded():  # Or the listing would be an input of the model, and one that changes.
            while len(os.listdir({str(marks)!r})) < 2: time.sleep(0.1)
        """
    fragile.write("fault", wait)

    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"CLINGATE_STORE": str(marks.parent), "CLINGATE_DATA": str(data)}
    command = [sys.executable, "-m", "pytest", "evals", "--eval-out=other"]
    with subprocess.Popen(command, cwd=fragile.root, env=environment, stdout=subprocess.DEVNULL) as other:
        result = fragile.pytest(CLINGATE_DATA=str(data))
    assert (result.status, other.returncode, result.values) == (0, 0, undisturbed.values)
    assert json.loads((fragile.root / "other/scorecard.json").read_text())["cells"] == result.card["cells"]
    assert len((fragile.root / "fits.log").read_text().split()) == 3 + 4
    assert (file_digest(cohort), data.stat().st_mtime_ns) == before
    data.chmod(0o700)
