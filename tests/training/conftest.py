import pytest

from prostate_demo.training import trainer
from tests.support.writers import write_case


@pytest.fixture(scope="session")
def data_directory(phantom, tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name in ("trained", "held-out"):
        write_case(phantom[0], root / name, reference=phantom[1])
    (root / "cases.csv").write_text("case,split\ntrained,train\nheld-out,validation\n")
    return root


@pytest.fixture(autouse=True)
def _short_batch_norm_update(monkeypatch):
    monkeypatch.setattr(trainer, "BATCH_NORM_EXAMPLES", 2)
