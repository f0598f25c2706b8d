"""The free amount of each resource on each node."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from extender.ledger.devices import NOBODY, DeviceTable, Leaving
from extender.ledger.measures import AT_THAT_RANK, RANK, in_stock, left_of_cards
from extender.ledger.nodes import Columns, Figures, Ints, Mask, NodeTable
from extender.ledger.offers import Offer, card_count
from extender.objects.quantity import CARD, DRA_PREFIX, Requests

# Stands in for an amount that only the scheduler can count.
UNCOUNTED = 1 << 20


class Room:
    """Valid until the ledger next changes. The arrays that it returns are shared: do not alter them."""

    def __init__(
        self,
        nodes: NodeTable,
        devices: DeviceTable,
        taken: Sequence[Columns],
        returned: Sequence[Columns] = (),
        leaving: Leaving = NOBODY,
    ) -> None:
        self.nodes, self.devices, self.leaving = nodes, devices, leaving
        self._taken = taken
        self._returned = returned
        self._free: dict[str, Ints] = {}
        self._cards: dict[str, Ints] = {}

    def plus(self, *returned: Columns, leaving: Leaving | None = None) -> "Room":
        return Room(self.nodes, self.devices, self._taken, (*self._returned, *returned), leaving or self.leaving)

    def minus(self, *taken: Columns) -> "Room":
        return Room(self.nodes, self.devices, (*self._taken, *taken), self._returned, self.leaving)

    def is_uncounted(self, resource: str) -> bool:
        """Whether DRA serves it on some nodes, and its devices cannot be read."""
        return self.devices.aliases.get(resource) == ""

    def column_on(self, row: int, resource: str) -> str | None:
        """The column of the device table that serves the resource on this row, if one does."""
        if resource.startswith(DRA_PREFIX):
            return resource
        column = self.devices.aliases.get(resource)
        return column if column and not self.nodes.allocatable[resource][row] else None

    def allocatable(self, resource: str) -> Ints:
        return self._with_served(self.nodes.allocatable, resource)

    def capacity(self, resource: str) -> Ints:
        return self._with_served(self.nodes.capacity, resource)

    def free(self, resource: str) -> Ints:
        """By row. Negative where more is spoken for than there is."""
        free = self._free.get(resource)
        if free is None:
            if resource.startswith(DRA_PREFIX):
                free = self.devices.free(resource, self.leaving, self.promised)
            else:
                column = self.devices.aliases.get(resource)
                amounts = self.nodes.allocatable[resource] if column is None else self.allocatable(resource)
                free = self._less_taken(amounts, resource)
                if column:
                    free = np.where(self.nodes.allocatable[resource] > 0, free, self.free(column))
            self._free[resource] = free
        return free

    def cards(self, column: str) -> Ints:
        """By card and row: what is left of each card that suits a column of the device table, out of `CARD`."""
        if column not in self._cards:
            self._cards[column] = self.devices.measure(column, left_of_cards, self.leaving, self.promised)
        return self._cards[column]

    def free_as_billed(self, resource: str) -> Figures:
        """The same as `free`, but for shares and partitions it is in cards."""
        return self._in_cards(resource, self.free(resource), lambda column: self.cards(column).sum(axis=0) / CARD)

    def allocatable_as_billed(self, resource: str) -> Figures:
        return self._in_cards(resource, self.allocatable(resource), lambda column: self.per_offer(column, card_count))

    def per_offer(self, column: str, figure: Callable[[Offer], int]) -> Ints:
        """By row, something that depends on the column's devices alone."""

        def compute() -> Ints:
            by_offer = {offer: figure(offer) for offer in self.devices.columns[column].kinds}
            offers = self.devices.columns[column].offers
            return np.array([by_offer[offers[name]] if name in offers else 0 for name in self.nodes.names], np.int64)

        return self.nodes.derived((column, figure), compute)

    def choices(self, requests: Requests) -> tuple[Ints, Ints] | None:
        """By row: how many alternatives such a pod would pass over, and how many pods get no worse.

        None unless it has alternatives.
        """
        columns = [name for name, _ in requests if name in self.devices.with_alternatives]
        stocks = [self.devices.measure(name, in_stock, self.leaving, self.promised) for name in columns]
        if not stocks:
            return None
        return np.sum([each[RANK] for each in stocks], axis=0), np.min([each[AT_THAT_RANK] for each in stocks], axis=0)

    def promised_on(self, row: int) -> dict[str, int]:
        """What is counted on of each column of the device table, and has no devices allocated yet."""
        return {column: amount for column, by_row in self.promised.items() if (amount := int(by_row[row]))}

    def fits(self, requests: Requests) -> Mask:
        fits = self.nodes.live
        for resource, amount in requests:
            fits = fits & (self.free(resource) >= amount)
        return fits

    def replicas_that_fit(self, requests: Requests) -> Ints:
        """How many such pods each row has room for."""
        times = np.where(self.nodes.live, UNCOUNTED, 0)
        for resource, amount in requests:
            np.minimum(times, self.free(resource) // amount, out=times)
        return np.maximum(times, 0, out=times)

    def _in_cards(self, resource: str, counted: Ints, cards: Callable[[str], Figures]) -> Figures:
        if not self.devices.is_divided(column := self.devices.aliases.get(resource) or resource):
            return counted
        return (
            np.where(self.nodes.allocatable[resource] > 0, counted, cards(column))
            if column != resource
            else cards(column)
        )

    def _with_served(self, amounts: Columns, resource: str) -> Ints:
        if (column := self.devices.aliases.get(resource)) is None:
            return amounts[resource]
        lacking = (self.nodes.allocatable[resource] == 0) & self.nodes.live
        return np.where(
            lacking, np.maximum(amounts[column], amounts[resource]) if column else UNCOUNTED, amounts[resource]
        )

    def _less_taken(self, amounts: Ints, resource: str) -> Ints:
        for columns in self._taken:
            if resource in columns:
                amounts = amounts - columns[resource]
        for columns in self._returned:
            if resource in columns:
                amounts = amounts + columns[resource]
        return amounts

    @cached_property
    def promised(self) -> dict[str, Ints]:
        """By column of the device table and row."""
        promised: dict[str, Ints] = {}
        for name in {name: None for columns in (*self._taken, *self._returned) for name in columns}:
            if column := name if name.startswith(DRA_PREFIX) else self.devices.aliases.get(name):
                amounts = -self._less_taken(np.zeros(self.nodes.size, np.int64), name)
                if column != name:
                    amounts *= self.nodes.allocatable[name] == 0
                if amounts.any():
                    promised[column] = promised[column] + amounts if column in promised else amounts
        return promised
