import numpy as np
import pandas as pd
import pytest

from clingate.core.errors import InputError


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def refusal():
    """The message of a refused call, which must chain no other error and quote no planted cell."""

    def refusal(function, *args, **kwargs):
        with pytest.raises(InputError) as caught:
            function(*args, **kwargs)
        error = caught.value
        assert error.__cause__ is None
        assert error.__context__ is None or error.__suppress_context__
        assert "SECRET" not in str(error)
        return str(error)

    return refusal


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    rows = 80
    return pd.DataFrame(
        {
            "stay": [f"SECRET{number:03}" for number in range(rows)],
            "patient": [f"{number // 2:04}" for number in range(rows)],
            "died": random.integers(0, 2, rows),
            "risk": random.random(rows).round(4),
            "age": random.integers(20, 90, rows),
            "sex": random.choice(["F", "M"], rows),
            "region": random.choice(["Zürich", "São Paulo", "NA"], rows),
        }
    )


@pytest.fixture
def save(tmp_path):
    """Save a frame in the format that the name's extension stands for."""

    def save(frame, name="table.csv", **options):
        path = tmp_path / name
        if path.suffix == ".parquet":
            frame.to_parquet(path)
        elif path.suffix == ".xlsx":
            frame.to_excel(path, index=False, startrow=2)
        elif path.suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        elif writer := {".xpt": "write_xport", ".dta": "write_dta", ".sav": "write_sav"}.get(path.suffix):
            import pyreadstat

            getattr(pyreadstat, writer)(frame, str(path), **options)
        else:
            frame.to_csv(path, index=False, sep="\t" if ".tsv" in name else ",")
        return path

    return save
