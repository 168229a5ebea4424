"""The usual collector: wait until the results are decodable, decode, check, and wait for more if need be."""

from collections.abc import Callable, Sequence
from functools import partial

from rackemu.arrays import Floats, Ints
from rackemu.codes.decoder import Decoder, Recipe
from rackemu.names import counted
from rackemu.plan.collector import Collector, Site
from rackemu.plan.goal import Goal


class Gather(Collector):
    def __init__(
        self, site: Site, goal: Goal, decoder: Callable[[], Decoder], patience: int = 1, need: int = 0
    ) -> None:
        """After a failed check it waits for `patience` more results. Progress is shown out of `need`."""
        super().__init__(site, goal)
        self.decoder, self.patience = decoder(), patience
        self.arrived: list[int] = []
        self.outstanding = len(goal.results)
        self._need, self._observer = need or round(1 / goal.share), site.observer
        self._decodable = self._decoding = False
        self._tried_with = 0
        self._observer.progress(0, self._need)

    def on_result(self, index: int) -> None:
        self.arrived.append(index)
        self.outstanding -= 1
        self._observer.progress(len(self.arrived), self._need, index)
        if not self._decodable and self.decoder.add(index):
            self._decodable = True
            self._observer.decodable(len(self.arrived))
        if self._decodable or not self.outstanding:
            self._decide()

    def on_loss(self, index: int) -> None:
        self.outstanding -= 1
        self._decide()

    def lacks(self) -> str:
        if self._decodable:
            return f"failed the result check with all {len(self.arrived)} results it could get"
        return f"lacks {counted(self.decoder.lacks(), 'result')} (it has {len(self.arrived):,})"

    def _decide(self) -> None:
        if self._decoding:
            return
        fresh = len(self.arrived) - self._tried_with
        is_worth_it = not self._tried_with or fresh >= self.patience or not self.outstanding
        if self._decodable and fresh and is_worth_it:
            self._decoding, self._tried_with = True, len(self.arrived)
            self._decode(self.decoder.recipe(self.arrived, self.goal.entries))
        elif not self.outstanding:
            self.site.give_up()

    def _decode(self, recipe: Recipe) -> None:
        reads = self.goal.results[recipe.reads].tolist()
        if recipe.solve:
            solve = partial(_data_blocks, recipe.solve, recipe.order)
            self.site.compute(self.goal.node, recipe.cost, reads, solve, len(recipe.order), self._offer)
        else:
            data = [reads[place] for place in recipe.order]
            self.site.compute(self.goal.node, recipe.cost, reads, None, 0, lambda _: self._offer(data))

    def _offer(self, data: Sequence[int]) -> None:
        self.site.offer(data, self._on_refusal)

    def _on_refusal(self) -> None:
        self._decoding = False
        self._decide()


def _data_blocks(solve: Callable[[Floats], Floats], order: Ints, results: Floats) -> list[Floats]:
    blocks = [*results, *solve(results)]
    return [blocks[place] for place in order]
