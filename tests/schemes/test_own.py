"""Schemes from users' files."""

import re
from pathlib import Path

import pytest
from builders import JITTER, MATMUL, MATVEC, outcome, tables

import rackemu
from rackemu.schemes.registry import built_in

OWN = {"kind": "groups", "file": "scenarios/own_scheme.py", "size": 3}


@pytest.mark.parametrize("job", [MATMUL, MATVEC])
def test_the_example_survives_one_loss_in_each_group(job):
    assert outcome(OWN, job=job, fault=[{"kind": "crash", "rack": 1}]).error < 1e-12
    assert "lacks 1" in outcome(OWN, job=job, fault=[{"kind": "crash", "worker": [0, 4]}]).failure


def test_the_docs_show_the_example_in_under_60_lines():
    code = Path(OWN["file"]).read_text()
    assert len(code.splitlines()) < 60 and code in Path("docs/own-scheme.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("k = groups * self.size", "k = groups / 0", r"mine.py, line \d+: ZeroDivisionError"),
        ("self.short[index % self.groups]", "self.short[99]", r"mine.py, line \d+: IndexError"),
        ("import numpy", "import numpy numpy", "mine.py.*SyntaxError"),
        ('kind: str = "groups"', "", "defines no subclass of Scheme"),
        ("plan.gather(", "print and (", "must end with a collector"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(Path(OWN["file"]).read_text().replace(old, new))
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(tables(OWN | {"file": str(tmp_path / "mine.py")}))


def test_a_wrong_decoder_never_gives_a_wrong_answer(tmp_path):
    (tmp_path / "mine.py").write_text(Path(OWN["file"]).read_text().replace("-1, 1)", "1, 1)"))
    got = outcome(OWN | {"file": str(tmp_path / "mine.py")}, fault=[{"kind": "crash", "worker": 0}])
    assert "failed the result check" in got.failure


@pytest.mark.parametrize("arithmetic", ["full", "none"])
def test_a_decoder_cannot_read_results_that_have_not_arrived(tmp_path, arithmetic):
    code = Path(OWN["file"]).read_text().replace("return not self.lacks()", "return self.lacks() <= 2")
    (tmp_path / "mine.py").write_text(code.replace("np.array(arrived)", "np.arange(self.k)"))
    scenario = tables(
        OWN | {"file": str(tmp_path / "mine.py")}, stragglers=JITTER, job__arithmetic=arithmetic
    )
    with pytest.raises(rackemu.InputError, match=r'scheme "groups": master reads .* which it does not hold'):
        rackemu.run(scenario)


def test_timing_alone_does_not_let_too_few_results_pass(tmp_path):
    code = Path(OWN["file"]).read_text().replace("return not self.lacks()", "return True")
    (tmp_path / "mine.py").write_text(code)
    got = outcome(
        OWN | {"file": str(tmp_path / "mine.py")},
        job=MATVEC,
        job__arithmetic="none",
        fault=[{"kind": "crash", "rack": [0, 1]}],
    )
    assert "failed the result check" in got.failure


def test_the_tuner_searches_the_choices_of_an_own_scheme():
    job = MATVEC | {"work": "1 s", "arithmetic": "none"}
    scenario = tables(OWN, job=job, stragglers={"slowdown": {"dist": "share", "p": 0.02, "value": 50}})
    candidates = rackemu.tune(scenario, effort=0.05, jobs=1).candidates
    assert len({one.keys["size"] for one in candidates if one.keys["kind"] == "groups"}) >= 8


def test_a_mistyped_choice_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(Path(OWN["file"]).read_text().replace('{"size"', '{"sise"'))
    with pytest.raises(rackemu.InputError, match=r'scheme "groups": .*"sise"; did you mean "size"'):
        rackemu.tune(tables(OWN | {"file": str(tmp_path / "mine.py")}), effort=0.01, jobs=1)


@pytest.mark.parametrize("part", ["emulator", "plan", "tuning"])
def test_no_scheme_is_named_in(part):
    source = " ".join(path.read_text() for path in Path(rackemu.__file__).parent.glob(f"{part}/*.py"))
    assert source and not re.findall("|".join(f'"{kind}"|schemes.{kind}' for kind in built_in()), source)
