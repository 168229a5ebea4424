"""The shared files that were once misread, against what each must give."""

import json
import re
import shlex

import pytest


@pytest.fixture
def case(shared, cli):
    def run(name, *words, command="trace"):
        status, out, err = cli(command, shared / "cases/traces" / name, "--json", *words)
        return json.loads(out) if status == 0 else err

    return run


def figures(found):
    return found["successful"], pytest.approx(found["duration_s"]["median"]), found["hosts"]


def test_each_is_read_right_or_its_refusal_leads_there(shared, case):
    cases = json.loads((shared / "cases/traces/expected.json").read_text())
    for name, expected in cases.items():
        found = case(name)
        if expected["must"].startswith("refuse") or expected.get("successful") == 0:
            assert re.search("Rumen|get_task_stream|is missing|FunctionError", found), name
        elif "successful" in expected:
            if isinstance(found, str):
                assert "refuse" in expected["must"], found
                found = case(name, *shlex.split(re.search(r"as in (--\w+ \S+)", found)[1]))
            assert figures(found) == (expected["successful"], expected["median_s"], expected["hosts"]), name
        else:
            assert isinstance(found, dict) or "refuse" in expected["must"], found


def test_slurm(case):
    assert case("sacct-cut-names.txt")["groups"] == 2
    assert "cut short" in case("sacct-cut-ids.txt")
    assert case("sacct-cut-ids-whole.txt")["successful"] == 9
    for name in ("sacct-constraints-all-order.txt", "sacct-constraints-last.txt"):
        assert (case(name)["successful"], case(name)["groups"], case(name)["duration_s"]["min"]) == (
            10,
            1,
            600,
        )
    for name in ("sacct-timeformat-compact.txt", "sacct-timeformat-zone.txt"):
        assert case(name)["duration_s"]["min"] == 60
    assert case("sacct-timeformat-relative.txt", command="replay")["replay"]["observed"]["slots"] == 32
    assert "OUT_OF_MEMORY" in case("sacct-state12.txt")["failed_by_status"]


def test_the_published_traces(case):
    for words in ([], ["--sample", "pooled", "--trials", 2]):
        said = json.dumps(case("alibaba2017-failed.csv", *words, command="replay"))
        assert "cost their time" not in said and "no known length" in said
        cluster = case("rumen-unknown-host.json", *words, command="replay")["scenario"]["cluster"]
        assert (cluster["racks"], cluster["workers"]) == (2, 4)
    google = case("google-missing-info.csv")
    assert (google["successful"], google["failed_or_killed"], google["duration_s"]["max"]) == (8, 0, 67)
    assert case("parallel-joblog.tsv")["selected"]["censored"] == 3
    assert case("databricks-whole")["successful"]
