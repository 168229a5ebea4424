import csv
import json
import re
from collections import defaultdict
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from builders import tables

import rackemu
from rackemu.view.export.plots import latency_plot


@pytest.fixture
def export(cli, tmp_path):
    def call(result, option, *more):
        result.save(tmp_path / "run")
        assert cli("export", tmp_path / "run", option, tmp_path / "out", *more)[0] == 0
        return (tmp_path / "out").read_text("utf-8")

    return call


def slices_by_thread(events):
    """In whole nanoseconds, cut as Perfetto's importer cuts them."""
    threads = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = int(event["ts"] * 1000)
            threads[event["tid"]].append((start, start + int(event["dur"] * 1000), event))
    return threads


def test_perfetto_slices_nest_and_none_is_lost(export, wired):
    events = json.loads(export(wired, "--perfetto"))["traceEvents"]
    for slices in slices_by_thread(events).values():
        open_ends = []
        for start, end, event in sorted(slices, key=lambda entry: (entry[0], -entry[1])):
            open_ends = [other for other in open_ends if other > start]
            assert not open_ends or end <= open_ends[-1]
            assert not open_ends or event["name"] == "straggling" or not event["dur"]
            open_ends.append(end)
    spans = [e for e in events if "status" in e.get("args", {}) and e["cat"] != "critical path"]
    timelines = [wired.timeline(scheme.name) for scheme in wired.schemes]
    assert len(spans) == sum(len(timeline.spans) for timeline in timelines)
    assert max(e["ts"] + e["dur"] for e in spans) == pytest.approx(1e6 * max(t.end_s for t in timelines))


def test_perfetto_has_racks_as_processes_and_threads_named_once(export, wired):
    events = json.loads(export(wired, "--perfetto", "--scheme", "=1+1"))["traceEvents"]
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    assert list(processes.values())[1:] == ["=1+1: rack 0", "=1+1: rack 1", "=1+1: rack 2"]
    threads = [e for e in events if e["name"] == "thread_name"]
    assert sorted(e["tid"] for e in threads) == sorted(slices_by_thread(events))
    assert {processes[e["pid"]] for e in threads if e["args"]["name"].startswith("worker 7")} == {
        "=1+1: rack 2"
    }


def test_perfetto_arrows_join_the_sender_to_the_receiver(export, wired):
    events = json.loads(export(wired, "--perfetto"))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    threads, arrows = slices_by_thread(events), defaultdict(list)
    for event in events:
        if event["ph"] in "sf":
            arrows[event["id"], event["cat"], event["name"]].append(event)
    assert len(arrows) > 3 * 20  # two chunks for most of the ten workers, in each scheme
    for ends in arrows.values():
        assert [end["ph"] for end in ends] == ["s", "f"] and ends[1]["bp"] == "e"
        assert ends[0]["ts"] <= ends[1]["ts"]
        bound = [[s for a, b, s in threads[end["tid"]] if a <= int(end["ts"] * 1000) <= b] for end in ends]
        assert list(map(len, bound)) == [1, 1]
        args = bound[0][0]["args"] | bound[1][0]["args"]
        assert names[ends[0]["tid"]].startswith(f"{args['from']} ")
        assert names[ends[1]["tid"]].startswith(f"{args['to']} ")


def test_perfetto_counters_add_up_to_the_bytes_sent(export):
    """The one worker gets A (3 x 5) and B (3 x 2) and returns 5 x 2, at 8 bytes an entry."""
    job = {"kind": "matmul", "a": [3, 5], "b": [3, 2]}
    result = rackemu.run(tables({"kind": "uncoded"}, racks=1, workers=1, job=job, cluster__uplink="8 B/s"))
    events = json.loads(export(result, "--perfetto"))["traceEvents"]
    for name, size_bytes in (("uplink in", 168), ("uplink out", 80)):
        times_us, shares = np.array([(e["ts"], e["args"]["%"]) for e in events if e["name"] == name]).T
        assert np.diff(times_us) @ shares[:-1] * 8e-8 == pytest.approx(size_bytes, rel=1e-4)


def test_perfetto_has_a_slice_for_each_round(export, iterated):
    events = json.loads(export(iterated, "--perfetto"))["traceEvents"]
    rounds = [(e["name"], e["ts"], round(e["dur"])) for e in events if e.get("cat") == "round"]
    assert rounds == [("round 1", 0, 2e6), ("round 2", 2e6, 2e6), ("round 3", 4e6, 2e6)]


def test_csv_holds_spans_and_trials(export, race, wired):
    rows = csv.DictReader(
        export(race, "--spans-csv", "--scheme", "uncoded", "--trial", "slowest").splitlines()
    )
    tasks = {row["node"]: (row["rack"], float(row["end_s"])) for row in rows if row["phase"] == "compute"}
    assert len(tasks) == 9 and tasks["worker 2"] == ("0", 20) and tasks["worker 8"] == ("2", 5)
    assert export(race, "--trials-csv").splitlines()[:3] == [
        "scheme,trial,completed,total_s",
        "uncoded,0,True,9.0",
        "uncoded,1,True,20.0",
    ]
    lines = export(wired, "--trials-csv").splitlines()
    assert lines[1].endswith(",0,False,") and lines[5].startswith("'=1+1,0,True")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_file_in_which_names_stay_text(export, wired):
    html = export(wired, "--html")
    page = Page(html)
    assert len(page.links) == 2 and all(link.startswith("data:") for link in page.links)
    assert not page.tags & {"b", "script", "link"} and "\x1b" not in html and "url(" not in html
    for words in ("<b>[/x]", "=1+1 is fastest", "Timeline", "busiest link", 'nic = "1 Mbit/s"'):
        assert words in page.text


def test_phase_bars_are_to_scale(export, race):
    assert re.findall(r"width:([\d.]+)%;background", export(race, "--html")) == [
        "100.000",
        "23.077",
        "23.077",
    ]


def test_a_report_needs_no_completed_trial(export):
    result = rackemu.run(tables({"kind": "uncoded"}, fault=[{"kind": "crash", "rack": 0}]))
    assert "No trial completed." in export(result, "--html")


def test_the_picture_is_well_formed(export, wired):
    assert "名前" in "".join(ElementTree.fromstring(export(wired, "--svg")).itertext())


def test_a_cdf_steps_at_each_total_and_stops_short_by_the_failures(race, wired):
    uncoded = latency_plot(race).series[0]
    assert list(uncoded.x) == [9, 9, 10, 20, 20] and list(3 * uncoded.y) == [0, 1, 2, 3, 3]
    assert [max(series.y) for series in latency_plot(wired).series[:2]] == [0, 1]


def test_a_notebook_gets_a_table_and_plots(race, wired, tmp_path):
    page = Page(wired._repr_html_())
    assert "table" in page.tags and "b" not in page.tags and "<b>[/x]" in page.text
    assert "How soon the job is done" in race.plot()._repr_svg_()
    assert "waited 9 s for worker 2" in race.plot("timeline", 0)._repr_svg_()
    race.plot("uplinks").save(tmp_path / "uplinks.png")
    assert (tmp_path / "uplinks.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(rackemu.InputError, match='did you mean "timeline"'):
        race.plot("timelines")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "say what to write"),
        (["--html", "nowhere/r.html"], "there is no folder nowhere"),
        (["--html", "."], "is a folder"),
        (["--perfetto", "result.json"], "result.json is not overwritten"),
        (["--svg", "x", "--html", "./x"], "another output"),
        (["--svg", "x", "--scheme", "prodcut"], 'did you mean "product"'),
    ],
)
def test_bad_exports_are_refused(cli, race, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    race.save(".")
    status, _, err = cli("export", ".", *words)
    assert status == 2 and message in err


@pytest.mark.parametrize("option", ["--html", "--perfetto", "--svg", "--spans-csv", "--trials-csv"])
def test_an_export_replaces_only_an_earlier_export(cli, race, tmp_path, option):
    race.save(tmp_path / "run")
    (path := tmp_path / "result.json").write_text("round,host,duration\n")
    assert "is not overwritten" in cli("export", tmp_path / "run", option, path)[2]
    assert path.read_text() == "round,host,duration\n"
    path.write_text("")
    assert [cli("export", tmp_path / "run", option, path)[0] for _ in range(2)] == [0, 0]


def test_a_notebook_stores_no_paths(race):
    assert "/delays.csv" in str(race.scenario) and "/delays.csv" not in repr(race) + race._repr_html_()
