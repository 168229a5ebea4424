"""The search: a coarse grid, then rounds of more and more trials, each refining around the leaders."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cache

from rackemu.schemes import Scheme
from rackemu.tuning.budget import thinning
from rackemu.tuning.candidates import Entry, Race, are_twins
from rackemu.tuning.space import SCALES, Space

_ROUNDS = ((27, 1.6), (9, 1.25), (3, 1.1), (1, 1.04))
"""Each round's trials, as a fraction of the last's, and how far a family may trail and still be refined."""
_LAST_ROUND_SHARE = 1 / 24
"""Of the budget: the trials that a candidate has had by the end."""
_WAVE_OF_LEADER, _WAVE_OF_OTHERS = 8, 3
_MOST_CENTRES = 32
_MOST_FINALISTS, _CLOSE = 3, 1.02
_RUNNER_UP_SHARE = 0.03
"""Of the budget. A runner-up whose one trial costs more would make the final outlast the search."""
_WORTH_STORING = 1.01
_WORTH_A_CHANGE = 1.005
"""A key leaves its default only for at least this speed-up."""


class Search:
    def __init__(self, space: Space, race: Race, most_trials: int | None) -> None:
        """`most_trials` is the count after which trials only repeat."""
        self._space, self._race = space, race
        self._most_trials = most_trials
        self._trials = self._schedule(1.0)
        self._centres = 2
        self._near = cache(lambda entry, scale: race.enter(space.near(entry.scheme, scale)))

    def run(self) -> None:
        race, space, first = self._race, self._space, self._trials[0]
        multicast = self._best_of(space.by_multicast(), first).multicast
        sized = space.by_size(multicast)
        fastest = self._best_of([scheme for scheme, _ in sized], first)
        size = next(size for scheme, size in sized if race.enter([scheme])[0].scheme is fastest)
        for entry in race.enter(scheme for scheme in space.own if scheme.file):
            entry.must_run = True
        starts = race.enter([*space.own, *space.baselines, *space.starts(multicast, size)])
        race.run({entry: _opening(first) for entry in starts if not entry.barred})
        for leader in self.standings()[:1]:
            self._trials = [max(leader.trials, trials) for trials in self._schedule(leader.weight)]
        for number, (trials, (_, reach)) in enumerate(zip(self._trials, _ROUNDS)):
            until = race.spent + (race.budget - race.spent) / (len(_ROUNDS) - number)
            scales = SCALES[number:] + SCALES[:number][::-1]
            while wave := self._wave(trials, reach, scales, race.spent < until):
                race.run(wave)
        # What is left goes on the neighbours of candidates further and further behind.
        while race.spent < race.budget and self._centres < _MOST_CENTRES:
            self._centres *= 2
            while wave := self._wave(self._trials[-1], _ROUNDS[1][1], SCALES[::-1], race.spent < race.budget):
                race.run(wave)

    def standings(self, entries: Iterable[Entry] | None = None) -> list[Entry]:
        """Those that may win, best first. The leader is one of those that ran longest."""
        race = self._race
        runners = [
            e for e in (race.entries.values() if entries is None else entries) if e.trials and not e.barred
        ]
        if not runners:
            return []
        leader = self._champion(runners)
        rest = (entry for entry in runners if entry is not leader)
        return [leader, *sorted(rest, key=lambda e: (e.trials < leader.trials, race.ratio(e, leader)))]

    def finalists(self) -> list[Entry]:
        """The leaders, and the best with and without coding however far behind."""
        standings = self.standings()
        close = standings[:1]
        for entry in standings[1:]:
            is_close = entry.trials >= close[0].trials / 4 and self._race.hope(entry, close[0]) < _CLOSE
            has_room = len(close) < _MOST_FINALISTS and entry.weight < self._race.budget * _RUNNER_UP_SHARE
            if is_close and has_room and not any(are_twins(entry, e) for e in close):
                close.append(entry)
        camps = [self._best_family(e for e in standings if e.is_coded == coded) for coded in (True, False)]
        return list(dict.fromkeys([*close, *filter(None, camps)]))

    def at_codes_storage(self, finalists: Sequence[Entry]) -> list[Entry]:
        """Each family without a code, tuned afresh with as much on the hosts as the best code keeps there."""
        race, space = self._race, self._space
        code = next(iter(self.standings(entry for entry in finalists if entry.is_coded)), None)
        rivals = []
        for plain in self._champions(entry for entry in list(race.entries.values()) if not entry.is_coded):
            if code and code.storage > _WORTH_STORING * plain.storage:
                for scheme in space.at_storage(plain.scheme, code.storage):
                    nearby = [scheme, *space.near(scheme, SCALES[-1])[:_WAVE_OF_OTHERS]]
                    race.run({entry: self._trials[-2] for entry in race.enter(nearby) if not entry.barred})
                    rivals += self.standings(race.enter(nearby))[:1]
        return rivals

    def simplified(self, entry: Entry) -> Entry:
        """With each key back at its default, where that costs next to nothing."""
        plainest = entry
        for move in self._space.reversions(entry.scheme):
            for plainer in self._race.enter(self._space.moved(plainest.scheme, [move])):
                if plainer is not plainest and self._keeps_up(plainer, entry):
                    plainest = plainer
        return plainest

    def _schedule(self, weight: float) -> list[int]:
        """The trials of each round, for a leader of this weight."""
        most = self._most_trials
        last = min(self._race.budget * _LAST_ROUND_SHARE / thinning(weight), 27 * (most or math.inf))
        return [max(1, min(round(last / part), most or round(last))) for part, _ in _ROUNDS]

    def _keeps_up(self, entry: Entry, rival: Entry) -> bool:
        """On all the rival's trials. A key that matters mostly shows it in the first, so they double."""
        race, trials = self._race, 0
        while trials < rival.trials:
            trials = min(max(2 * trials, 1), rival.trials)
            if not entry.barred:
                race.run({entry: trials})
            if entry.barred:
                return False
            (failed, time_s), (rival_failed, rival_s) = race.score(entry, trials), race.score(rival, trials)
            if failed > rival_failed or time_s > _WORTH_A_CHANGE * rival_s:
                return False
        return True

    def _best_family(self, entries: Iterable[Entry]) -> Entry | None:
        champions = self._champions(entries)
        if not champions:
            return None
        longest = self._champion(champions)
        return min(champions, key=lambda entry: self._race.ratio(entry, longest))

    def _best_of(self, schemes: Sequence[Scheme], trials: int) -> Scheme:
        entries = self._race.enter(schemes)
        if len(entries) > 1:
            self._race.run(dict.fromkeys(entries, _opening(trials)), even_if_barred=True)
            entries.sort(key=lambda entry: self._race.score(entry, _opening(trials)))
        return entries[0].scheme

    def _champion(self, entries: Sequence[Entry]) -> Entry:
        most = max(entry.trials for entry in entries)
        return min((entry for entry in entries if entry.trials == most), key=self._race.score)

    def _families(self, entries: Iterable[Entry]) -> list[list[Entry]]:
        families: dict[Hashable, list[Entry]] = {}
        for entry in entries:
            if entry.trials and not entry.barred:
                family = entry.scheme.search_family(), entry.is_coded
                families.setdefault(family, []).append(entry)
        return list(families.values())

    def _champions(self, entries: Iterable[Entry]) -> list[Entry]:
        return list(map(self._champion, self._families(entries)))

    def _wave(self, trials: int, reach: float, scales: Sequence[float], explores: bool) -> dict[Entry, int]:
        """The next trials to run. Once a round's budget is spent, only the families' champions go on."""
        race, wave = self._race, dict[Entry, int]()
        families = self._families(race.entries.values())
        champions = list(map(self._champion, families))
        if not champions:
            return wave
        leader = self._champion(champions)
        # Whether coding helps can be told only if both sides were tuned, at least coarsely.
        rival = self._best_family(e for e in champions if e.is_coded != leader.is_coded)
        for family, champion in zip(families, champions):
            lag = 1.0 if champion is leader else race.hope(champion, leader)
            if lag > (reach if explores else 1.0) and not (champion is rival and explores and reach > 1.2):
                continue
            if champion.trials < trials:
                wave[champion] = trials if champion is leader else _next(champion, trials)
            elif explores:
                width = _WAVE_OF_LEADER if champion is leader else _WAVE_OF_OTHERS if lag < 1.1 else 2
                for entry in self._challengers(family, champion, leader, trials, scales, width):
                    wave[entry] = _next(entry, trials)
        return wave

    def _challengers(
        self,
        family: list[Entry],
        champion: Entry,
        leader: Entry,
        trials: int,
        scales: Sequence[float],
        width: int,
    ) -> list[Entry]:
        """Half are those with the best hope of beating the champion, and half are its untried neighbours."""
        race = self._race
        hopeful = [entry for entry in family if entry.trials < trials and race.hope(entry, champion) < 1]
        hopeful.sort(key=lambda entry: race.ratio(entry, champion) + race.hope(entry, champion))
        untried: dict[Entry, None] = {}
        # Parameters are jagged, so when the champion's neighbours are spent the runners-up's are tried.
        for centre in self.standings(family)[: self._centres * (1 + (champion is leader))]:
            for scale in scales:
                if len(untried) < width:
                    untried |= {e: None for e in self._near(centre, scale) if not e.trials and not e.barred}
        taken = hopeful[: max(width // 2, width - len(untried))]
        return [*taken, *untried][:width]


def _opening(trials: int) -> int:
    return max(1, round(trials / 8), min(2, trials // 2))


def _next(entry: Entry, trials: int) -> int:
    goal = max(2 * entry.trials, _opening(trials))
    return trials if goal > 0.7 * trials else goal
