"""Whom to evict from a node whose devices do not simply add up: shares, partitions, and claims for a set of devices.

Two halves of different cards are no card, so victims are chosen a card at a time, and each choice is played through.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping

from extender.ledger.devices import Grant, Leaving
from extender.ledger.offers import Card
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.planning.work import Work


def played_through(wanted: Mapping[str, int], room: Room, row: int) -> dict[str, str]:
    """Those of the resources for which counting victims would not do, each with its column of the device table."""
    columns = {name: column for name in wanted if (column := room.column_on(row, name))}
    offers = [room.devices.offer(column, room.nodes.names[row]) for column in columns.values()]
    return {} if all(each.is_independent and each.is_of_whole_cards for each in offers) else columns


class DeviceVictims:
    def __init__(
        self, wanted: Mapping[str, int], room: Room, row: int, pods: Iterable[Pod], price: Callable[[Pod], float]
    ) -> None:
        """`wanted` is by column, and `pods` are those on the node that may go."""
        self._room, self._node = room, room.nodes.names[row]
        self._promised = Counter(room.promised_on(row))
        self._wanted = self._promised + Counter(wanted)
        self._pods, self._price = {pod.uid: pod for pod in pods}, price
        self._gone: set[Hashable] = set()

    def choose(self, victims: Collection[str]) -> Work[list[Pod] | None]:
        """The further ones beside these. None if all of them are too few."""
        table, leaving = self._room.devices, self._room.leaving
        there = table.grants_on(self._node)
        self._gone = {uid for grant in there for uid in grant.users if uid in victims or uid in leaving.pods}
        able = [it for it in there if it.users and all(uid in self._pods or uid in self._gone for uid in it.users)]
        grants = sorted((it for it in able if not self._gone.issuperset(it.users)), key=self._cost_of, reverse=True)
        hopeless = yield from self._lacking(grants, self._promised)
        if (yield from self._lacking(grants)) > hopeless:
            return None
        by_card: defaultdict[Card, list[Grant]] = defaultdict(list)
        for grant in grants:
            for card in {card: None for part in table.parts_of(grant) if part for card in part.cards}:
                by_card[card].append(grant)
        chosen: list[Grant] = []
        while (lacking := (yield from self._lacking(chosen))) > hopeless:
            chosen += (yield from self._best_on_one_card(by_card.values(), chosen, lacking)) or grants
        needed = yield from self._needed([it for it in grants if it in chosen], [], hopeless)
        return [
            self._pods[uid] for uid in dict.fromkeys(uid for it in needed for uid in it.users) if uid not in self._gone
        ]

    def _best_on_one_card(self, cards: Iterable[list[Grant]], chosen: list[Grant], lacking: int) -> Work[list[Grant]]:
        """Those that lose least for what they free. Empty if no single card helps."""
        best: tuple[float, list[Grant]] = (float("inf"), [])
        for on_card in ([it for it in each if it not in chosen] for each in cards):
            if not on_card or self._cost_of(on_card[-1]) / lacking >= best[0]:
                continue
            at_best = yield from self._lacking(chosen + on_card)
            for left in sorted({at_best, lacking - 1}) if at_best < lacking else ():
                needed = yield from self._needed(on_card, chosen, left)
                if (rate := sum(map(self._cost_of, needed)) / (lacking - left)) < best[0]:
                    best = (rate, needed)
        return best[1]

    def _needed(self, dearest_first: list[Grant], besides: list[Grant], most_lacking: int) -> Work[list[Grant]]:
        needed = dearest_first
        for grant in dearest_first:
            fewer = [each for each in needed if each is not grant]
            if (yield from self._lacking(besides + fewer)) <= most_lacking:
                needed = fewer
        return needed

    def _lacking(self, ending: Iterable[Grant], wanted: Mapping[str, int] | None = None) -> Work[int]:
        table, gone = self._room.devices, self._gone.union(*(grant.users for grant in ending))
        yield 20 + 2 * len(table.on_node.get(self._node, ()))
        leaving = Leaving(gone, self._room.leaving.below)
        return sum(table.forecast(self._node, leaving, self._wanted if wanted is None else wanted)[1].values())

    def _cost_of(self, grant: Grant) -> float:
        return sum(self._price(self._pods[uid]) for uid in grant.users if uid not in self._gone)
