"""The command's frame, the comparison, and the commands that copy examples."""

import json
import os
import resource
import subprocess
import sys

import pytest

BY_HAND = "scenarios/by-hand.toml"


def process(*words, **options):
    return subprocess.run([sys.executable, "-m", "rackemu", *words], capture_output=True, **options)


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rackemu", "--help"], capture_output=True, text=True
    )
    assert "replay" in imports.stdout and not {"numpy", "rich", "pydantic"} & set(imports.stderr.split())


def test_json_holds_the_contracts_fields(cli):
    status, out, err = cli("run", BY_HAND, "--json", "--trials", 2, "--seed", 7)
    document = json.loads(out)
    (scheme,) = document["schemes"]
    assert (status, err, document["format"], document["scenario"]["seed"]) == (0, "", 1, 7)
    assert (scheme["name"], scheme["kind"], scheme["workers"], scheme["trials"], scheme["completed"]) == (
        "mds",
        "mds",
        4,
        2,
        2,
    )
    assert scheme["samples_s"] == scheme["total_s"]["ci95"] == pytest.approx([5.25, 5.25])
    assert list(scheme["total_s"]) == ["mean", "ci95", "p50", "p99", "max"]
    assert list(scheme["phases_s"]) == ["encode", "distribute", "compute", "collect", "decode"]
    assert scheme["multicast"] == [{"receivers": 4, "size_bytes": 1e6, "gamma": pytest.approx(3)}]


def test_a_trial_that_cannot_decode_is_a_result_and_ranks_last(cli):
    status, out, _ = cli("run", "scenarios/lost-racks.toml", "--trials", 2)
    text = " ".join(out.split())
    assert status == 0 and "0/2" in text and "master lacks 5 results" in text and "rack code is best" in text
    failed = json.loads(cli("run", "scenarios/lost-racks.toml", "--trials", 2, "--json")[1])["schemes"][1]
    assert failed["samples_s"] == [None, None] and set(failed["total_s"].values()) == {None}


def test_the_summary_echoes_units_and_names_the_bottleneck(cli):
    text = " ".join(cli("run", BY_HAND, "--set", "cluster.uplink=100kBps")[1].split())
    assert "uplink 800 kbit/s" in text and "bound by the network" in text and "core to rack" in text
    assert "bound by encoding and decoding" in " ".join(
        cli("run", BY_HAND, "--set", "cluster.master_speed=1kFLOPS")[1].split()
    )


@pytest.mark.parametrize("name", ["[network]", "[/x]", ":smile:", "<b>"])
def test_a_name_stays_text(cli, name):
    assert f"{name} takes 5.25 s" in cli("run", BY_HAND, "--set", f'scheme.0.name="{name}"')[1]


def test_control_characters_never_reach_the_terminal(cli):
    out = cli("run", BY_HAND, "--set", 'scheme.0.name="a\\u001b[2Jb"')[1]
    err = cli("run", BY_HAND, "--set", 'job.kind="\\u001b[2J"', "--set", "x\x1b=1")[2]
    assert "\x1b" not in out + err and "a\\x1b[2Jb" in out


def test_an_ascii_pipe_gets_plain_text_that_fits():
    out = process(
        "run", BY_HAND, env=os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "80"}
    ).stdout.decode("ascii")
    assert "5.25 s" in out and "?" not in out and "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["cluster.racks=100000", "cluster.workers=100000"], "past the limit of 2,000,000"),
        (["cluster.racks=1000000000"], "100000"),
        (
            ["cluster.racks=1000", "cluster.workers=1000", 'scheme=[{kind="uncoded"}]'],
            "1,000,000 workers needs",
        ),
        (["trials=100000000000"], "trials"),
        (["job.a=[30000, 30000]", "job.b=[30000, 1]"], '"scaled"'),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(settings, message):
    done = process(
        "run",
        BY_HAND,
        *(f"--set={setting}" for setting in settings),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        text=True,
    )
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1


def test_a_missing_file(cli):
    assert cli("run", "nowhere.toml") == (
        2,
        "",
        "rackemu: nowhere.toml: cannot read the scenario: No such file or directory\n",
    )


def test_examples_are_listed_and_copied_but_replace_nothing(cli, tmp_path):
    assert "scenarios/racks.toml" in cli("examples")[1]
    assert cli("examples", tmp_path)[0] == cli("examples", tmp_path)[0] == 0
    assert cli("run", tmp_path / "scenarios" / "own-scheme.toml", "--trials", 1)[0] == 0
    (tmp_path / "scenarios" / "racks.toml").write_text("mine")
    assert cli("examples", tmp_path)[0] == 2
    assert (tmp_path / "scenarios" / "racks.toml").read_text() == "mine"


def test_init_writes_a_scenario_that_runs_and_keeps_an_edited_one(cli, tmp_path):
    path = tmp_path / "mine.toml"
    assert cli("init", path)[0] == cli("run", path, "--trials", 1)[0] == 0
    path.write_text("edited")
    assert cli("init", path)[0] == 2 and path.read_text() == "edited"


def test_a_saved_scenario_is_replaced_only_until_it_is_edited(cli, tmp_path):
    path = tmp_path / "mine.toml"
    words = "replay", "traces/spark-local.jsonl.gz", "--trials", 1, "--save-scenario", path
    assert cli(*words)[0] == cli(*words, "--seed", 5)[0] == 0 and "seed = 5" in path.read_text()
    path.write_text(edited := path.read_text().replace("seed = 5", "seed = 6"))
    assert cli(*words)[0] == cli("tune", BY_HAND, "--save-scenario", path)[0] == 2
    assert path.read_text() == edited


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", BY_HAND, "--trails", 3], "unrecognized arguments: --trails 3; see rackemu run --help"),
        (["run", BY_HAND, "--seed", "abc"], 'seed = "abc": expected a whole number\n'),
        (["run", BY_HAND, "--save", ""], "an argument is empty"),
        (["run", "traces/synthetic-bursts.csv"], "use rackemu replay"),
        (["replay", BY_HAND], "use rackemu run"),
        (["init", "docs"], "docs: it is a folder"),
        (["run", BY_HAND, "--set", 'scheme=[{kind="product", n=1, k=1, d=21}]'], "d = 21"),
        (
            [
                "run",
                BY_HAND,
                "--set=cluster.workers=500000",
                '--set=scheme=[{kind="product", n=1000, k=900, encode="workers"}]',
            ],
            "limit of 20,000,000 blocks",
        ),
    ],
)
def test_a_slip_gets_one_line(cli, words, message):
    status, out, err = cli(*words)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_a_trace_is_refused_before_memory_runs_out(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rackemu.traces.parts.available_bytes", lambda: 10**7)
    (tmp_path / "long.csv").write_text("duration\n" + "1.5\n2.5\n" * 600_000)
    status, _, err = cli("trace", tmp_path / "long.csv")
    assert status == 2 and "memory runs short" in err


def test_the_report_gives_the_verdict_first_and_explains_only_the_figures_that_it_has(cli):
    one, many = (" ".join(cli("run", BY_HAND, "--trials", trials)[1].split()) for trials in (1, 2))
    assert one.startswith("mds takes 5.25 s. Total time") and "95% confidence" not in one
    assert "5.25 s 5.25-5.25 s" in many and "95% confidence" in many
