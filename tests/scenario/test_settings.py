from pathlib import Path

import pytest
from builders import tables

from rackemu.errors import InputError
from rackemu.scenario import parse_scenario, with_settings

OWN = {"file": str(Path(__file__).parents[2] / "scenarios" / "own_scheme.py")}


def test_a_scheme_is_found_by_the_kind_in_its_file():
    settings = {"scheme.groups.size": 3, "scheme.uncoded.workers": 4}
    plain, own = parse_scenario(with_settings(tables({"kind": "uncoded"}, OWN), settings)).scheme
    assert (plain.workers, own.name, own.size) == (4, "groups", 3)


def test_a_name_that_the_file_does_not_define_is_refused():
    with pytest.raises(InputError, match='unknown kind "gruops"; did you mean "groups"'):
        parse_scenario(with_settings(tables(OWN), {"scheme.gruops.size": 3}))


def test_of_two_files_neither_is_guessed():
    with pytest.raises(InputError, match="give its table a kind"):
        with_settings(tables(OWN, OWN), {"scheme.groups.size": 3})


def test_a_slip_in_another_schemes_name_is_not_blamed_on_the_file():
    with pytest.raises(InputError, match='there is no "uncodd"; did you mean "uncoded"'):
        with_settings(tables({"kind": "uncoded"}, OWN), {"scheme.uncodd.workers": 3})
