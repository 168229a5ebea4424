"""Several words of one code, decoded side by side."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.decoder import Cost, Decoder, Recipe


class GroupDecoder:
    def __init__(self, decoder: Callable[[], Decoder], results: Ints, data: Ints) -> None:
        """`results` is [group, place in the word], and `data` [group, data block]: each one's number."""
        self._results, self._data = results, data
        self._decoders = [decoder() for _ in results]
        self._group_of, self._place_of = (
            part.data for part in np.divmod(np.argsort(results.ravel()), results.shape[1])
        )
        self._open = set(range(len(results)))

    def add(self, index: int) -> bool:
        group = self._group_of[index]
        if group in self._open and self._decoders[group].add(self._place_of[index]):
            self._open.remove(group)
        return not self._open

    def lacks(self) -> int:
        return sum(self._decoders[group].lacks() for group in self._open)

    def recipe(self, arrived: Sequence[int], entries: int) -> Recipe:
        places: list[list[int]] = [[] for _ in self._decoders]
        for index in arrived:
            places[self._group_of[index]].append(self._place_of[index])
        recipes = [decoder.recipe(own, entries) for decoder, own in zip(self._decoders, places)]
        reads = np.concatenate([results[recipe.reads] for results, recipe in zip(self._results, recipes)])
        order, read, solved = np.empty(self._data.size, np.int64), 0, len(reads)
        for data, recipe in zip(self._data, recipes):
            own = len(recipe.reads)
            order[data] = np.where(recipe.order < own, read + recipe.order, solved + recipe.order - own)
            read, solved = read + own, solved + int((recipe.order >= own).sum())
        costs = [recipe.cost for recipe in recipes if recipe.solve]
        if not costs:
            return Recipe(reads, order)
        flops, touched_bytes = sum(cost.flops for cost in costs), sum(cost.touched_bytes for cost in costs)
        return Recipe(
            reads, order, Cost(f"{costs[0].label} in groups", flops, touched_bytes), partial(_solve, recipes)
        )


def _solve(recipes: Sequence[Recipe], results: Floats) -> Floats:
    stacks = np.split(results, np.cumsum([len(recipe.reads) for recipe in recipes])[:-1])
    return np.concatenate([recipe.solve(stack) for recipe, stack in zip(recipes, stacks) if recipe.solve])
