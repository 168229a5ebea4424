import errno
import json
import os
import pickle
import resource
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tomli_w
from builders import JITTER, delays, tables

import rackemu
from rackemu.outputs import content_digest
from rackemu.runs.experiment import Experiment
from rackemu.runs.saved.layout import answer_files
from rackemu.timeline import SPAN

FIXTURE = Path(__file__).with_name("saved-format-1")
ROOT = Path(__file__).parents[3]
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def scenario_file(folder, *names, **settings):
    schemes = [{"kind": "mds", "split": [2, 2], "name": name} for name in names]
    path = folder / "scenario.toml"
    path.write_text(
        tomli_w.dumps(tables(*schemes, **{"trials": 3, "stragglers": JITTER} | settings)), "utf-8"
    )
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def in_child(call):
    """The exit status of a forked process that makes the call."""
    if not (pid := os.fork()):
        try:
            call()
            os._exit(0)
        except rackemu.InputError:
            os._exit(2)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_save_writes_the_json_the_timelines_and_the_answers(cli, tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 7, 5))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    path = scenario_file(tmp_path, "coded", job={"kind": "matmul", "a": "a.npy", "b": "b.npy"})
    status, out, _ = cli("run", path, "--json", "--save", run := tmp_path / "new" / "run")
    assert status == 0
    assert names_in(run) == ["coded.npy", "manifest.json", "result.json", "timelines.npz"]
    assert json.loads((run / "result.json").read_text()) == json.loads(out)
    np.testing.assert_allclose(np.load(run / "coded.npy", allow_pickle=False), a.T @ b, atol=1e-12)
    with np.load(run / "timelines.npz", allow_pickle=False) as arrays:
        assert not any(array.dtype.hasobject for array in arrays.values())


def test_the_median_the_slowest_and_a_shared_trial_are_kept(race, tmp_path):
    race.save(tmp_path)
    loaded = rackemu.load(tmp_path)
    assert loaded.to_json() == race.to_json()
    picked = [loaded.timeline("uncoded", pick) for pick in ("median", "slowest")]
    assert [(timeline.trial, timeline.end_s) for timeline in picked] == [(2, 10), (1, 20)]
    assert {loaded.timeline(scheme.name).trial for scheme in race.schemes} == {2}
    assert np.array_equal(loaded.timeline("product").spans, race.timeline("product").spans)
    assert np.array_equal(loaded.timeline("product").grid.known_s, race.timeline("product").grid.known_s)
    with pytest.raises(rackemu.InputError, match=r"trial 0 .* was not saved.*slowest \(1\)"):
        loaded.timeline("uncoded", 0)


def test_a_failed_trial_keeps_its_reason_and_has_no_answer(wired, tmp_path):
    wired.save(tmp_path)
    loaded, name = rackemu.load(tmp_path), wired.schemes[0].name
    assert "lacks 1 result" in loaded.timeline(name, "slowest").failure
    assert name not in loaded.answers and "=1+1" in loaded.answers


def test_a_node_that_came_back_is_kept_and_drawn_as_dead_meanwhile(cli, tmp_path):
    crash = {"kind": "crash", "worker": 15, "at": "1 s", "duration": "2 s"}
    path = scenario_file(tmp_path, "coded", stragglers={"delay": "5 s"}, fault=[crash])
    cli("run", path, "--save", tmp_path)
    timeline = rackemu.load(tmp_path).timeline("coded")
    assert timeline.restarts.tolist() == [(15, 1, 3)] and not len(timeline.outages)
    assert "paused" not in cli("view", tmp_path)[1]
    cli("export", tmp_path, "--perfetto", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events if event["name"] == "crashed"] == [pytest.approx(2e6)]


def test_a_result_crosses_processes_with_its_timelines(race):
    assert pickle.loads(pickle.dumps(race)).timeline("uncoded", 0).end_s == 9


def test_names_never_steer_a_path_or_share_a_file(cli, tmp_path):
    names = ["../x", "/etc/x", "a/b", "a_b", "A_B", "..", "nul", "c:\\x", "é" * 100, "𝐚" * 100, "a\0", "-f"]
    assert cli("run", scenario_file(tmp_path, *names, trials=1), "--save", tmp_path / "run")[0] == 0
    assert names_in(tmp_path) == ["run", "scenario.toml"]
    assert len({path.name.casefold() for path in (tmp_path / "run").glob("[!.]*.npy")}) == len(names)
    assert set(rackemu.load(tmp_path / "run").answers) == set(names)
    files = answer_files(names)
    assert [files[name] for name in names[2:7]] == ["a_b-3.npy", "a_b.npy", "A_B-2.npy", "_..npy", "_nul.npy"]


def test_saving_again_replaces_only_our_files(cli, tmp_path):
    cli("run", scenario_file(tmp_path, "old", "edited", "kept"), "--save", tmp_path)
    (tmp_path / "edited.npy").write_text("mine now")
    assert cli("run", scenario_file(tmp_path, "kept", "new"), "--save", tmp_path)[0] == 0
    assert sorted(path.stem for path in tmp_path.glob("*.npy")) == ["edited", "kept", "new"]
    assert (tmp_path / "edited.npy").read_text() == "mine now"
    assert (tmp_path / "scenario.toml").exists()


@pytest.fixture
def no_trials(monkeypatch):
    return lambda: monkeypatch.setattr(
        "rackemu.runs.running.run_experiment", lambda *_: pytest.fail("it ran")
    )


@pytest.mark.parametrize("name", ["result.json", "manifest.json", "timelines.npz", "coded.npy"])
@pytest.mark.parametrize("saved_before", [False, True])
def test_a_clash_is_refused_before_the_trials(cli, tmp_path, no_trials, name, saved_before):
    path = scenario_file(tmp_path, "coded")
    if saved_before:
        cli("run", path, "--save", tmp_path)
    (tmp_path / name).write_text('{"format": 1, "mine": true}')
    before = contents(tmp_path)
    no_trials()
    status, out, err = cli("run", path, "--save", tmp_path)
    assert (status, out) == (2, "") and "is not overwritten" in err
    assert contents(tmp_path) == before


def test_a_folder_that_cannot_be_written_is_refused_before_the_trials(cli, tmp_path, no_trials, monkeypatch):
    def refuse(**_):
        raise PermissionError(errno.EACCES, "Permission denied")

    path = scenario_file(tmp_path, "coded")
    no_trials()
    for folder in (path, path / "below"):
        assert cli("run", path, "--save", folder) == (
            2,
            "",
            f"rackemu: cannot save in {folder}: Not a directory\n",
        )
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # permissions would not stop root
    assert "Permission denied" in cli("run", path, "--save", tmp_path / "run")[2]


@pytest.fixture
def old_and_new(tmp_path):
    old = rackemu.run(scenario_file(tmp_path, "both", "old"), seed=1)
    new = rackemu.run(scenario_file(tmp_path, "both", "new"), seed=2)
    old.save(tmp_path / "old")
    new.save(tmp_path / "new")
    return old, new


def is_whole(folder, result):
    loaded = rackemu.load(folder)
    return (
        loaded == result
        and loaded.answers.keys() == result.answers.keys()
        and all(np.array_equal(loaded.answers[name], answer) for name, answer in result.answers.items())
        and loaded.timeline("both").end_s == result.timeline("both").end_s
    )


@forks
def test_a_kill_at_any_step_leaves_one_whole_run(old_and_new, tmp_path):
    def save_until(folder, last):
        steps = count()

        def kill(event, details):
            changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
            if (changes or (event == "open" and "w" in str(details[1]))) and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill)
        new.save(folder)

    (old, new), survivors = old_and_new, []
    for step in count():
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(step))
        if not (status := in_child(lambda folder=folder, step=step: save_until(folder, step))):
            break
        assert status == -signal.SIGKILL
        survivors.append("old" if is_whole(folder, old) else "new" if is_whole(folder, new) else "neither")
        if survivors[-1] == "old":
            assert contents(folder) == contents(tmp_path / "old")
        old.save(folder)  # whatever was left behind is cleared away
        assert is_whole(folder, old) and names_in(folder) == names_in(tmp_path / "old")
    assert set(survivors) == {"old", "new"} and survivors == sorted(survivors, reverse=True)


@forks
@pytest.mark.parametrize("room_bytes", [0, 5000, 9000])
def test_a_full_disk_leaves_the_earlier_run(old_and_new, tmp_path, room_bytes):
    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
        old_and_new[1].save(tmp_path / "old")

    before = contents(tmp_path / "old")
    assert in_child(save) == 2
    assert contents(tmp_path / "old") == before and len(names_in(tmp_path / "old")) == len(before)


def test_opening_runs_no_scheme_file_and_needs_no_trace(cli, tmp_path):
    source = ROOT / "scenarios"
    own = tmp_path / "own_scheme.py"
    shutil.copy(source / own.name, own)
    path = Path(shutil.copy(source / "own-scheme.toml", tmp_path))
    trace = delays(tmp_path, [1, 2, 3])["delay"] | {"sample": "pooled"}
    rackemu.run(path, {"stragglers.delay": trace, "job.arithmetic": "none"}, trials=1).save(tmp_path / "run")
    own.write_text("raise SystemExit('it ran')")
    Path(trace["trace"]).unlink()
    assert cli("view", tmp_path / "run")[0] == 0
    assert cli("export", tmp_path / "run", "--html", tmp_path / "report.html")[0] == 0


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "another document": lambda data: b'{"format": 1}',
    "a list": lambda data: b"[" * 100_000,
    "a pickle": lambda data: pickle.dumps({"format": 1}),
}


@pytest.mark.parametrize("name", ["result.json", "manifest.json", "timelines.npz", "product.npy"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_run_gets_one_error(cli, tmp_path, name, damage):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    (run / name).write_bytes(DAMAGE[damage]((run / name).read_bytes()))
    message = f"rackemu: the saved run in {run} is damaged: {name} is not as it was saved\n"
    assert cli("view", run) == (2, "", message)


def test_what_is_missing_changed_or_newer_is_named(cli, tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    document = json.loads((run / "result.json").read_text())
    (run / "product.npy").unlink()
    (run / "result.json").write_text(json.dumps(document, indent=4), "utf-8-sig", newline="\r\n")
    assert cli("view", run / "result.json")[0] == 0
    (run / "result.json").write_text(json.dumps(document | {"scenario": {}}))
    assert "result.json is not as it was saved" in cli("view", run)[2]
    (run / "result.json").write_text(json.dumps({"format": 2}))
    assert "saved by a newer rackemu, in format 2" in cli("view", run)[2]
    (run / "result.json").unlink()
    assert "result.json is missing" in cli("view", run)[2]
    assert "is not a saved run" in cli("view", tmp_path / "nowhere")[2]


def test_a_manifest_cannot_name_a_file_outside_its_folder(race, tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    outside = Path(shutil.copy(run / "product.npy", tmp_path))
    manifest = json.loads((run / "manifest.json").read_text())
    manifest["answers"]["product"] = "../product.npy"
    manifest["sha256"]["../product.npy"] = manifest["sha256"]["product.npy"]
    (run / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(rackemu.InputError, match="damaged"):
        rackemu.load(run)
    replace(race, answers={}).save(run)
    assert outside.exists()


def test_format_1_still_opens(cli, tmp_path):
    """The fixture is never made again. It is the `race` of conftest.py, with a 4 x 4 answer."""
    result = rackemu.load(FIXTURE)
    assert result["uncoded"].samples_s == [9, 20, 10]
    assert result.timeline("uncoded", "slowest").end_s == 20
    assert result.timeline("product").grid.known_s.max() == 3
    np.testing.assert_allclose(result.answers["product"], result.answers["uncoded"])
    assert "waited 10 s for worker 2" in cli("view", FIXTURE)[1]
    outputs = [
        "--perfetto",
        tmp_path / "t.json",
        "--html",
        tmp_path / "r.html",
        "--spans-csv",
        tmp_path / "s.csv",
    ]
    assert cli("export", FIXTURE, *outputs)[0] == 0


def test_the_reference_names_every_field():
    page, document = (ROOT / "docs" / "results.md").read_text("utf-8"), rackemu.load(FIXTURE).to_json()
    names = [
        *document,
        *document["schemes"][0],
        *json.loads((FIXTURE / "manifest.json").read_text()),
        *SPAN.names,
    ]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_slow_reruns_go_to_other_processes_and_give_the_same_run(tmp_path, monkeypatch):
    path = scenario_file(tmp_path, "one", "two", trials=5, job__arithmetic="none")
    rackemu.run(path).save(tmp_path / "here")
    result, here = rackemu.run(path), []
    timeline = Experiment.timeline
    monkeypatch.setattr(Experiment, "timeline", lambda *words: here.append(words) or timeline(*words))
    monkeypatch.setattr("rackemu.runs.parallel.pool.ALONE_S", 1e-9)
    result.timelines.make_picked(2, lambda *_: None)
    result.save(tmp_path / "there")
    assert len(here) == 1
    with np.load(tmp_path / "here/timelines.npz") as one, np.load(tmp_path / "there/timelines.npz") as other:
        assert all(np.array_equal(one[name], other[name]) for name in one)


def test_an_earlier_answer_that_is_now_an_input_is_not_replaced(cli, tmp_path, no_trials):
    cli("run", scenario_file(tmp_path, "first"), "--save", tmp_path)
    path = scenario_file(tmp_path, "second", job={"kind": "matmul", "a": "first.npy", "b": "first.npy"})
    before = contents(tmp_path)
    with pytest.raises(rackemu.InputError, match=r"first\.npy .* is an input"):
        rackemu.run(path).save(tmp_path)
    no_trials()
    assert "first.npy is not overwritten, as it is an input" in cli("run", path, "--save", tmp_path)[2]
    assert contents(tmp_path) == before


def test_a_loaded_run_still_spares_its_inputs(cli, tmp_path):
    cli("run", scenario_file(tmp_path, "first"), "--save", tmp_path)
    path = scenario_file(tmp_path, "second", job={"kind": "matmul", "a": "first.npy", "b": "first.npy"})
    rackemu.run(path).save(tmp_path / "other")
    with pytest.raises(rackemu.InputError, match=r"first\.npy .* is an input"):
        rackemu.load(tmp_path / "other").save(tmp_path)


def test_saves_side_by_side_leave_one_whole_run(old_and_new, tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda result: result.save(tmp_path / "old"), old_and_new * 4))
    assert any(is_whole(tmp_path / "old", result) for result in old_and_new)
    assert len(names_in(tmp_path / "old")) == 5


@forks
def test_an_answer_that_finds_no_room_names_the_cause(race, tmp_path):
    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
        with pytest.raises(rackemu.InputError, match=os.strerror(errno.EFBIG)):
            replace(race, answers={"uncoded": np.ones(10**5)}).save(tmp_path)

    race.save(tmp_path)
    assert in_child(save) == 0


def test_a_link_never_takes_another_folders_files(race, tmp_path):
    other = shutil.copytree(FIXTURE, tmp_path / "other")
    for name, target in ((".rackemu-ready", other), ("result.json", other / "result.json")):
        (folder := tmp_path / f"with {name}").mkdir()
        (folder / name).symlink_to(target)
        with pytest.raises(rackemu.InputError, match=r"not part of a saved run|not overwritten"):
            race.save(folder)
    assert contents(other) == contents(FIXTURE)


@pytest.mark.parametrize("name", ["result.json", "manifest.json", "timelines.npz", "product.npy"])
def test_a_pipe_in_the_folder_is_not_waited_for(cli, race, tmp_path, name):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    (run / name).unlink()
    os.mkfifo(run / name)
    assert "is damaged" in cli("view", run)[2]
    with pytest.raises(rackemu.InputError, match="not overwritten"):
        race.save(run)


def test_the_users_folders_stay_out_of_what_is_shared(cli, tmp_path, monkeypatch):
    (folder := tmp_path / "someone" / "plans").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    path = scenario_file(folder, "coded", stragglers=delays(folder, range(16)), trials=1)
    cli("run", path, "--save", tmp_path / "run")
    assert not any(b"someone" in data for data in contents(tmp_path / "run").values())
    loaded = rackemu.load(tmp_path / "run")
    assert rackemu.run(loaded.scenario).schemes == loaded.schemes
    cli("export", tmp_path / "run", "--html", report := tmp_path / "report.html")
    assert "delays.csv" in report.read_text("utf-8") and "plans" not in report.read_text("utf-8")


def test_a_replays_assumptions_survive_a_copy_and_reach_the_report(cli, race, tmp_path):
    replace(race, extra={"replay": {"assumptions": ["Work is <linear>."]}}).save(tmp_path)
    rackemu.load(tmp_path).save(tmp_path)
    cli("export", tmp_path, "--html", tmp_path / "report.html")
    assert "<li>Work is &lt;linear&gt;.</li>" in (tmp_path / "report.html").read_text("utf-8")


def test_a_changed_answer_is_refused(cli, tmp_path):
    run = shutil.copytree(FIXTURE, tmp_path / "run")
    np.save(run / "product.npy", np.zeros((4, 4)))
    assert "product.npy is not as it was saved" in cli("view", run)[2]


def forged(folder, change):
    """A changed copy of the fixture whose checksums are right, as another program might write it."""
    run = shutil.copytree(FIXTURE, folder / "run")
    manifest, result = (json.loads((run / name).read_text()) for name in ("manifest.json", "result.json"))
    with np.load(run / "timelines.npz") as archive:
        arrays = dict(archive)
    change(SimpleNamespace(entry=manifest["timelines"]["2/2"], result=result, arrays=arrays))
    np.savez_compressed(run / "timelines.npz", **arrays)
    (run / "result.json").write_text(json.dumps(result))
    manifest["sha256"] = {name: content_digest(run / name) for name in manifest["sha256"]}
    (run / "manifest.json").write_text(json.dumps(manifest))
    return run


FORGERIES = {
    "no length": lambda run: run.entry.update(end_s=float("nan")),
    "codes in k": lambda run: run.entry.update(grid_k=["\x1b[2J", 2]),
    "no cluster": lambda run: run.result.update(scenario={}),
    "no schemes": lambda run: run.result.update(schemes=[]),
    "no trials": lambda run: run.result["schemes"][0].update(trials=0),
    "no phases": lambda run: run.result["schemes"][0].update(phases_s={}),
    "endless racks": lambda run: run.arrays.update(rack_sizes=np.array([10**12, 3, 3])),
    "unknown node": lambda run: run.arrays["2/2/spans"]["node"].fill(99),
    "other fields": lambda run: run.arrays.update({"2/2/spans": np.zeros(3)}),
    "objects": lambda run: run.arrays.update({"2/2/spans": np.array([print])}),
    "another grid": lambda run: run.arrays.update({"2/2/known_s": np.zeros(5)}),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_foreign_run_gets_one_error(cli, tmp_path, forgery):
    status, out, err = cli("view", forged(tmp_path, FORGERIES[forgery]))
    assert (status, out) == (2, "") and "is damaged" in err


def test_timelines_too_big_for_memory_are_refused_unread(cli, tmp_path, monkeypatch):
    run = forged(tmp_path, lambda run: run.arrays.update(padding=np.zeros(10**6)))
    assert cli("view", run)[0] == 0
    monkeypatch.setattr("rackemu.runs.saved.reading._ALWAYS_FITS_BYTES", 0)
    monkeypatch.setattr("rackemu.machine.available_bytes", lambda: 1e7)
    assert "of memory, and 10 MB is free" in cli("view", run)[2]


@pytest.mark.parametrize("presses", [1, 2])
def test_only_a_second_ctrl_c_gives_up_saving(cli, tmp_path, monkeypatch, presses):
    timeline, left = Experiment.timeline, [signal.SIGINT] * presses

    def interrupted(*words):
        while left:
            signal.raise_signal(left.pop())
        return timeline(*words)

    monkeypatch.setattr(Experiment, "timeline", interrupted)
    status, _, err = cli("run", scenario_file(tmp_path, "coded"), "--save", tmp_path)
    assert status == 130 and "Still saving" in err
    assert (tmp_path / "result.json").exists() == (presses == 1)


def test_a_trial_chosen_with_numpy_can_be_saved(tmp_path):
    result = rackemu.run(scenario_file(tmp_path, "coded"))
    slowest = np.argmax(result["coded"].samples_s)
    result.timeline("coded", slowest)
    result.save(tmp_path)
    assert rackemu.load(tmp_path).timeline("coded", "slowest").trial == slowest
