"""The tables and figures of the two papers, and the studies that go past them."""

from collections.abc import Callable, Sequence

from rackemu.errors import InputError, suggestion
from rackemu.papers import decoding, hierarchical, product, scaling, winners
from rackemu.papers.exhibit import Exhibit
from rackemu.papers.runs import Runs

EXHIBITS: dict[str, Callable[[Runs], Exhibit]] = {
    "hierarchical-fig6a": hierarchical.figure_6a,
    "hierarchical-fig6b": hierarchical.figure_6b,
    "hierarchical-fig7": hierarchical.figure_7,
    "hierarchical-table1": hierarchical.table_1,
    "product-fig4": product.figure_4,
    "product-fig5": product.figure_5,
    "product-fig6": product.figure_6,
    "product-fig7": product.figure_7,
    "product-table2": product.table_2,
    "product-table3": product.table_3,
    "winners": winners.winners,
    "scaling": scaling.scaling,
    "scaling-guideline": decoding.guideline,
}
"""Each function's docstring is its line in `--list`."""


def chosen(words: Sequence[str]) -> list[str]:
    """The exhibits that these words name. A paper's word names all of its own, and no word names them all."""
    names = []
    for word in words:
        matching = [name for name in EXHIBITS if word.lower() in (name, name.partition("-")[0])]
        if not matching:
            raise InputError(f'there is no table, figure or study "{word}"; {suggestion(word, EXHIBITS)}')
        names += matching
    return list(dict.fromkeys(names or EXHIBITS))
