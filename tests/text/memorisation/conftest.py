import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "llm"))


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    from tiny_models import save_model

    return str(save_model(tmp_path_factory.mktemp("gpt2"), "gpt2", hidden_size=48, initializer_range=0.1))
