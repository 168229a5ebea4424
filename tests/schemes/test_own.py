"""Schemes from users' files."""

import re
from pathlib import Path

import pytest
from builders import MATMUL, MATVEC, outcome, tables

import rackemu
from rackemu.schemes.registry import built_in

OWN = {"kind": "groups", "file": "scenarios/own_scheme.py", "size": 3}


@pytest.mark.parametrize("job", [MATMUL, MATVEC])
def test_the_example_survives_one_loss_in_each_group(job):
    assert outcome(OWN, job=job, fault=[{"kind": "crash", "rack": 1}]).error < 1e-12
    assert "lacks 1" in outcome(OWN, job=job, fault=[{"kind": "crash", "worker": [0, 4]}]).failure


def test_the_docs_show_the_example_in_under_60_lines():
    code = Path(OWN["file"]).read_text()
    assert len(code.splitlines()) < 60 and code in Path("docs/schemes.md").read_text(encoding="utf-8")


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


def test_the_emulator_names_no_scheme():
    source = " ".join(path.read_text() for path in Path(rackemu.__file__).parent.glob("emulator/*.py"))
    assert not re.findall("|".join(f'"{kind}"|schemes' for kind in built_in()), source)
