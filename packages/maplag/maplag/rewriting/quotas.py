"""How many new essays each score gets (5.3)."""

import heapq
from collections.abc import Mapping


def level(counts: Mapping[float, int], room: Mapping[float, int], total: int) -> dict[float, int]:
    """Give each of `total` essays to the score that is then rarest and still has `room`."""
    quotas = dict.fromkeys(counts, 0)
    rarest = [(count, score) for score, count in counts.items() if room[score] > 0]
    heapq.heapify(rarest)
    for _ in range(min(total, sum(room.values()))):
        count, score = heapq.heappop(rarest)
        quotas[score] += 1
        if quotas[score] < room[score]:
            heapq.heappush(rarest, (count + 1, score))
    return quotas
