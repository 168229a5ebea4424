import csv
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from rackemu.errors import InputError
from rackemu.figure import HeatMap, Plot, Series
from rackemu.view.csvfile import write_csv
from rackemu.view.figure import figure_file, figure_of, save_figure


def test_names_stay_text_in_a_figure(tmp_path):
    names = [rf"_$\nope{number}$ <b>" for number in range(8)]
    series = Series(names[0], [0, 1], [1, None], "joined", ([0.5, None], [2, None]))
    plot = Plot(names[1], names[2], "bell\a", [series], log_y=True, x_ticks=[names[3], "b"])
    heat = HeatMap("", "", "", ["a", "b"], [names[4]], [[0, np.nan]], "", [names[5]], [[names[6], ""]])
    scale = HeatMap("", "", "", ["a"], ["b"], [[2.5]], names[7])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_figure(tmp_path / "f.svg", plot, heat, scale)
    assert {*names, r"bell\x07"} <= set(ElementTree.parse(tmp_path / "f.svg").getroot().itertext())


@pytest.mark.parametrize("style", ["line", "dashed", "dotted", "steps", "points", "joined"])
def test_series_differ_without_colour(style):
    def drawn(chosen):
        figure = figure_of([Plot("", "", "", [Series("", [0, 1], [0, 1], style)] * 3)])
        figure.set(layout_engine="none", size_inches=(1, 1))
        figure.axes[0].set_axis_off()
        for number, line in enumerate(figure.axes[0].lines):
            line.set(color="black", markerfacecolor="black", visible=number == chosen)
        return figure._repr_png_()

    assert len(set(map(drawn, range(3)))) == 3


def test_an_unknown_figure_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"must end in \.png"):
        figure_file(tmp_path / "f.txt")


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(
        tmp_path / "t.csv", ["=a", "b", "c"], [[" =1+1", -0.1, None], ["x,\ny", np.float64(1 / 3), "@z"]]
    )
    with (tmp_path / "t.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [["'=a", "b", "c"], ["' =1+1", "-0.1", ""], ["x,\ny", repr(1 / 3), "'@z"]]
