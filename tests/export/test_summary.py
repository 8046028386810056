from concurrent.futures import ThreadPoolExecutor

from prostate_demo.export.summary import SummaryRow, list_results, update_summary
from tests.support.checks import read_csv_rows


def build_row(name, source_key, status="done"):
    directory_name = name if status == "done" else None
    return SummaryRow(
        case=name, status=status, directory_name=directory_name, source_key=source_key
    )


def test_formula_stays_text_and_foreign_summary_is_kept(tmp_path):
    (tmp_path / "summary.csv").write_text("user's")
    for _ in range(2):
        path = update_summary(tmp_path, [build_row("=1+1", "a"), build_row("-x", "b", "refused")])
    assert path.name == "summary-2.csv"
    assert [row["case"] for row in read_csv_rows(path)] == ["'=1+1", "'-x"]
    assert [row.case for row in list_results(tmp_path)] == ["-x"]
    assert (tmp_path / "summary.csv").read_text() == "user's"


def test_refusal_is_replaced_only_by_same_source(tmp_path):
    update_summary(tmp_path, [build_row("p1", "a", "refused"), build_row("p1", "b", "refused")])
    rows = read_csv_rows(update_summary(tmp_path, [build_row("p1", "b")]))
    assert [(row["source_key"], row["status"]) for row in rows] == [("a", "refused"), ("b", "done")]


def test_concurrent_updates_keep_all_rows(tmp_path):
    names = [f"case{index:02}" for index in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: update_summary(tmp_path, [build_row(name, name)]), names))
    assert sorted(row["case"] for row in read_csv_rows(tmp_path / "summary.csv")) == names
    assert [path.name for path in tmp_path.iterdir()] == ["summary.csv"]


def test_version_1_summary_is_migrated(version_1_batch):
    (expected, _) = read_csv_rows(version_1_batch / "summary.csv")
    path = update_summary(version_1_batch, [build_row("empty", "a")])
    kept, retried = read_csv_rows(path)
    assert path.name == "summary.csv"
    assert kept.items() >= (expected | {"quality_flags": ""}).items()
    assert (retried["case"], retried["status"]) == ("empty", "done")
