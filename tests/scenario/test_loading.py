"""Scenario files as people write and save them, and the messages for those that are wrong."""

import copy
import random
from pathlib import Path

import numpy as np
import pytest

import rackemu
from rackemu.scenario import load_scenario, parse_scenario, parse_settings, read_tables, scenario_toml

TEXT = """# Café, 20 µs
[cluster]
racks = 4
workers = [5, 5, 5, 3]
nic = "10Gbps"
uplink = "5 Gbit/s"
latency = "20 µs"
speed = "50 GFLOP/s"

[job]
a = [20, 12]
b = [20, 12]

[[scheme]]
name = "two.level"
kind = "hierarchical"
inner = 3
outer = 3
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "s.toml").write_text(TEXT, encoding="utf-8")
    return tmp_path / "s.toml"


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode("cp1252"),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("[cluster]", "[Cluster]")
        .replace("nic", "NIC")
        .replace("hierarchical", "Hierarchical")
        .encode(),
        TEXT.replace("[[scheme]]", "[scheme]").encode(),
    ],
)
def test_files_as_editors_save_them(file, saved):
    clean = load_scenario(file).tables()
    file.write_bytes(saved)
    assert load_scenario(file).tables() == clean
    assert (clean["cluster"]["nic"], clean["cluster"]["latency"]) == ("10 Gbit/s", "20 us")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("scheme.two.level.inner=4", 'scheme "two.level": inner = 4, but rack 3 has 3 workers'),
        ("scheme.two.level.inner=[1, 2]", 'scheme "two.level": inner has 2 values, but there are 4 racks'),
        ("scheme.0.outer=0", 'scheme "two.level": outer = 0: must be greater than or equal to 1'),
        ("scheme.0.kind=hierarchy", 'unknown kind "hierarchy"; did you mean "hierarchical"?'),
        ("scheme.tow.level.inner=1", 'cannot set scheme.tow.level.inner: there is no "tow"'),
        ("cluster.uplnk=1", 'cluster: unknown key "uplnk"; did you mean "uplink"?'),
        ("cluster.nic=100", 'cluster.nic = 100: a rate needs a unit, as in "10 Gbit/s"'),
        ('cluster.nic=["1 GbE", "1 mbps"]', 'cluster.nic[1] = "1 mbps": "mbps" is ambiguous'),
        ("cluster.racks=true", "cluster.racks = true: expected a whole number"),
        ("cluster.multicast=realy", 'cluster.multicast = "realy": did you mean "relay"?'),
        ("cluster.workers=9999999", "past the limit of 2,000,000"),
        ("trials=1000000000", "trials = 1000000000"),
        ("job.b=[21, 12]", "job: A^T B needs a = [s, l] and b = [s, t] with the same s"),
        ("job.a=gone.npy", 'job.a = "gone.npy": there is no file'),
        ("job.a=[nan, 2]", "job.a = [nan, 2]: expected a .npy path, or a shape"),
        ('stragglers.delay={dist="exponential", mean=1}', "stragglers.delay.mean = 1: a time needs a unit"),
        ('stragglers.delay={dist="pareto", shape=2}', "stragglers.delay.scale is missing"),
        ('stragglers.slowdown={dist="exponential", mean="1 s"}', "a slowdown is a plain factor"),
        (
            'stragglers.slowdown={dist="pareto", shape=inf}',
            "stragglers.slowdown.shape = inf: must be a finite number",
        ),
        ('stragglers.delay={dist="exponential"}', "stragglers.delay.mean is missing"),
        ('fault=[{kind="crash", rack=4}]', "fault 0: rack = 4, but the cluster has 4 racks"),
        ('fault=[{kind="crash", rack=3, worker=3}]', "fault 0: worker = 3, but rack 3 has 3 workers"),
        ('fault=[{kind="pause", rack=1}]', "fault 0: duration is missing"),
        ('scheme=[{kind="mds", k=3}, {kind="mds", k=4}]', '2 schemes are named "mds"'),
        ('scheme=[{kind="product", n=5, k=4}]', "a grid of 5 x 5 needs 25 workers, but the cluster has 18"),
    ],
)
def test_an_error_names_the_file_the_key_the_value_and_the_rule(cli, file, setting, message):
    status, out, err = cli("run", file, "--set", setting)
    assert (status, out) == (2, "")
    assert err.startswith(f"rackemu: {file}: ") and message in err and err.count("\n") == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"10Gbps"', "10Gbps", "line 5.*need quotes"),
        ('"10Gbps"', "“10Gbps”", "straight quotes"),
        ("[20, 12]", '"C:\\data\\a.npy"', "Windows path"),
        ("[20, 12]", "[" * 5000, "nested deeper"),
        ("[job]", "[job" + ".x" * 50 + "]", "nested deeper"),
        ("# Café", "#" * 3_000_000, "larger than"),
        (TEXT, "", "cluster is missing"),
    ],
    ids=range(7),
)
def test_files_that_cannot_be_read(file, old, new, message):
    file.write_text(TEXT.replace(old, new), encoding="utf-8")
    with pytest.raises(rackemu.InputError, match=message):
        load_scenario(file)


def test_a_slowdown_of_a_task_that_takes_no_time_is_refused(file):
    with pytest.raises(rackemu.InputError, match="tasks take no time"):
        load_scenario(file, {"cluster.speed": "unlimited", "stragglers.slowdown": 2})


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "expected a .npy file of numbers"),
        (np.ones((20, 2), complex), "expected a real matrix"),
        (np.full((20, 2), np.nan), "nan or infinite"),
        (np.full((20, 2), 1e200), "rescale it"),
    ],
)
def test_a_npy_file_must_hold_real_numbers_and_never_pickles(file, array, message):
    np.save(file.parent / "a.npy", array)
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(file, {"job.a": "a.npy"})


def test_settings_are_toml_or_plain_text():
    assert parse_settings(["a=1", "b = 10 Gbit/s", 'c="x"', "d=[1, 2]"]) == {
        "a": 1,
        "b": "10 Gbit/s",
        "c": "x",
        "d": [1, 2],
    }


@pytest.mark.parametrize("path", sorted(Path("scenarios").rglob("*.toml")), ids=str)
def test_a_resolved_scenario_loads_again_as_itself(path, tmp_path):
    scenario = load_scenario(path)
    (tmp_path / "again.toml").write_text(scenario_toml(scenario, tmp_path), encoding="utf-8")
    assert load_scenario(tmp_path / "again.toml").tables() == scenario.tables()


def test_a_saved_scenario_moves_with_the_files_beside_it(file):
    np.save(file.parent / "a.npy", np.ones((20, 3)))
    assert 'a = "a.npy"' in scenario_toml(load_scenario(file, {"job.a": "a.npy"}), file.parent)


ODD = [
    0,
    -1,
    1,
    2,
    7,
    10**30,
    1.5,
    float("nan"),
    True,
    "",
    "x",
    "each",
    "1 s",
    "unlimited",
    "\0",
    [],
    [1],
    [[]],
    [0, 3],
    {},
    {"x": 1},
]


def mutate(pick, value):
    """Replaces, deletes or moves one entry somewhere inside."""
    places = list(value) if isinstance(value, dict) else range(len(value))
    place = pick.choice(places)
    if isinstance(value[place], dict | list) and value[place] and pick.random() < 0.85:
        mutate(pick, value[place])
    elif pick.random() < 0.2:
        del value[place]
    else:
        value[place] = copy.deepcopy(pick.choice([*ODD, value[pick.choice(places)]]))


@pytest.mark.parametrize("name", ["faults", "all-schemes", "multicast", "leaf-spine", "by-hand"])
def test_a_mutated_scenario_runs_or_gets_a_clear_refusal(name, mutations=120):
    pick, original, refused = random.Random(name), read_tables(Path(f"scenarios/{name}.toml")), 0
    for _ in range(mutations):
        tables = copy.deepcopy(original)
        mutate(pick, tables)
        try:
            scenario = parse_scenario(tables, Path("scenarios"))
            rackemu.run(scenario, {"job.arithmetic": "none"}, trials=1)
        except rackemu.InputError:
            refused += 1
    assert 0 < refused < mutations


def test_a_loaded_scenario_follows_settings_as_its_file_would(file):
    scenario = load_scenario(file, {"scheme": [{"kind": "uncoded"}, {"kind": "mds", "k": 12}]})
    result = rackemu.run(scenario, {"cluster.workers": 8, "scheme.mds.k": 30}, trials=1)
    assert [(scheme.workers, scheme.results_needed) for scheme in result.schemes] == [(32, 32), (32, 30)]


@pytest.mark.parametrize("name", ["挤崔哼柯挤", "Größe", "код"])
def test_a_name_in_utf_8_is_not_taken_for_another_encoding(file, name):
    text = (Path(__file__).parents[2] / "scenarios" / "by-hand.toml").read_text("utf-8")
    file.write_text(f'{text}name = "{name}"\n', "utf-8")
    assert load_scenario(file).scheme[0].name == name
