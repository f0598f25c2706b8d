"""Random choices, and the few names that they are made from: with few names, objects often meet."""

import random

NAMESPACES = ("red", "green", "blue")
ZONES = ("eu-west1-a", "eu-west1-b", "eu-west1-c")
REGION_NAME = "eu-west1"
APPS = ("web", "db", "cache")
GPU = "nvidia.com/gpu"
RACK = "example.com/rack"
LONG_AGO = "2020-01-01T00:00:00Z"


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def one(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        """At least one, and none twice."""
        return self.sample(list(options), self.randint(1, min(most, len(options))))

    def few(self, draw):
        """Mostly one result of `draw`, else two."""
        return [draw() for _ in range(self.one(1, 1, 2))]

    def maybe(self, probability, fields):
        """For use with `|` or `**`."""
        return fields if self.chance(probability) else {}


def raw(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def expression(key, operator, values=None):
    return {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
