"""The manual and the bundled scenarios, run as a reader would."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "traces" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCENARIOS = [
    path for path in sorted((ROOT / "scenarios").rglob("*.toml")) if "\n[[scheme]]" in path.read_text("utf-8")
]


def name(path):
    return path.relative_to(ROOT).as_posix()


def examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_a_pages_examples_run(page, cli, tmp_path, monkeypatch):
    for folder in ("scenarios", "traces"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in examples(page):
        if file := re.match(r"# (\w+\.(?:py|toml))\n", code):  # one that the reader is told to save
            Path(file[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for line in re.findall(r"^rackemu .*", code.replace("\\\n", " "), re.MULTILINE):
                status, _, err = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{err}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text("utf-8"))
    for target, anchor in links:
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


@pytest.mark.parametrize("page", ["scenario.md", "commands.md"])
def test_the_reference_is_what_the_code_declares(page):
    generate = runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"][page]
    assert (ROOT / "docs" / page).read_text("utf-8") == generate(), "run: python docs/generate.py"


@pytest.mark.parametrize("path", SCENARIOS, ids=name)
def test_a_bundled_scenario_runs(path, cli):
    status, out, _ = cli("run", path, "--trials", 1, "--json")
    schemes = json.loads(out)["schemes"]
    assert status == 0 and any(scheme["completed"] for scheme in schemes)
    assert all((scheme["max_error"] or 0) < 1e-9 for scheme in schemes)


@pytest.mark.parametrize(
    ("scenario", "verdict"),
    [
        ("stored.toml", "as fast as dynamic, the best scheme without a code"),
        ("racks.toml", "Coding does not help here"),
        ("slow-network.toml", "Coding does not help here"),
    ],
)
def test_a_bundled_scenario_shows_each_side(cli, scenario, verdict):
    out = cli(
        "run", ROOT / "scenarios" / scenario, "--json", "--trials", 60, "--set", "job.arithmetic=scaled"
    )[1]
    assert verdict in json.loads(out)["verdict"]


def test_the_readmes_table_is_what_the_scenario_prints(cli):
    table = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    out = cli("run", ROOT / "scenarios" / "racks.toml", "--set", "job.arithmetic=none")[1]
    assert " ".join(table.split()) in " ".join(out.split())


def test_ci_calls_the_readmes_test_command():
    command = next(
        line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if line.endswith("pytest")
    )
    assert command in (ROOT / ".ci" / "run").read_text()
