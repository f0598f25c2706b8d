"""The cards of a node that are shared or cut into partitions, and who has how much of each. It only reads."""

from collections import defaultdict
from typing import Any

from extender.cluster.state import Cluster
from extender.dra.pools import card_names
from extender.ledger.offers import Card, Used
from extender.objects.quantity import CARD, for_people


def card_reports(cluster: Cluster, node: str, *, with_users: bool) -> list[dict[str, Any]]:
    """Empty on a node whose devices are only ever given out whole."""
    table = cluster.ledger.devices
    offers = {name: table.offer(name, node) for name in cluster.nodes.devices if table.is_divided(name)}
    classes = {card: name for name, offer in offers.items() if not offer.is_of_whole_cards for card in offer.cards}
    if not classes:
        return []
    shares: defaultdict[Card, list[dict[str, Any]]] = defaultdict(list)
    for grant in table.grants_on(node):
        pods = [str(pod) for uid in grant.users if (pod := cluster.pods.get(uid))]
        users = {"claim": "/".join(grant.claim), "pods": pods} if with_users else {}
        for part in filter(None, table.parts_of(grant) if node in table.nodes_of(grant) else ()):
            for card in part.cards:
                shares[card].append({"part": for_people(part.cost / len(part.cards) / CARD), **users})
    names = card_names(cluster.dra.matcher.published[node], table.on_node[node])
    used = Used(dict(table.taken(node)))
    return [
        {
            "name": names[card.position],
            "resource": name,
            "used": for_people(card.part(used) / CARD),
            "shares": shares[card],
        }
        for card, name in classes.items()
    ]
