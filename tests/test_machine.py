import pytest

from rackemu import machine


@pytest.mark.parametrize(
    ("line", "folder", "limit_file", "stat"),
    [
        ("0::/job/step", "job", "memory.max", "anon 400\nfile 500"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_cache 500\ntotal_rss 400"),
        ("4:memory:/unseen", "memory", "memory.limit_in_bytes", "total_rss 400"),
    ],
)
def test_a_control_groups_limit_counts_less_what_is_in_use(
    saved, tmp_path, monkeypatch, line, folder, limit_file, stat
):
    monkeypatch.setattr(machine, "_OWN_GROUPS", saved(f"1:cpu:/\n{line}\n"))
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    saved("1000\n", f"{folder}/{limit_file}")
    saved("max\n", f"{folder}/step/{limit_file}")
    saved(stat, f"{folder}/memory.stat")
    assert machine.available_bytes() == 600
