"""The picture of a computation graph."""

from __future__ import annotations

from itertools import count, product

from derive.document.figures import Diagram, Node
from derive.matrix.graph import Graph

MAX_COLUMNS = 11  # that fit across a page


def picture(graph: Graph) -> Diagram | None:
    """Each step stands after those that it uses, and each input just before its first use.

    A quantity keeps its row to itself until its last use, so that its arrows can run along it.
    """
    columns: dict[str, int] = {}
    for step in graph.steps:
        columns[step.name] = 1 + max(columns.get(name, 0) for name in step.body.names)
    if max(columns.values()) >= MAX_COLUMNS:
        return None
    uses = {q.name: [columns[u.name] for u in graph.users(q.name)] for q in graph.inputs.values()}
    columns |= {name: min(uses[name]) - 1 for name in sorted(uses, key=lambda n: max(uses[n]))}
    first = min(columns.values())
    rows, nodes, taken = dict[str, int](), [], set[tuple[int, int]]()
    for name, column in columns.items():
        q, users = graph.quantities[name], [user.name for user in graph.users(name)]
        lane = range(column, max((columns[user] for user in users), default=column + 1))
        wanted = rows[min(users, key=columns.__getitem__)] if name in uses else 0
        nearest = (wanted + side * distance for distance in count() for side in (1, -1))
        rows[name] = next(row for row in nearest if taken.isdisjoint(product(lane, [row])))
        taken.update(product(lane, [rows[name]]))
        nodes.append(Node(q.whole, column - first, rows[name], q in graph.variables))
    places = {name: k for k, name in enumerate(columns)}
    arrows = [(k, places[user.name]) for name, k in places.items() for user in graph.users(name)]
    caption = (
        "The computation graph. The backward pass follows the arrows back to the shaded inputs."
    )
    return Diagram((), caption, tuple(nodes), tuple(arrows))
