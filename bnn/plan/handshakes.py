"""The compiled loop of the timing model."""

import numpy as np
from numba import njit


@njit(cache=True)
def simulate(
    table: np.ndarray,
    starts: np.ndarray,
    rounds: np.ndarray,
    ports: np.ndarray,
    links: np.ndarray,
    offsets: np.ndarray,
    depths: np.ndarray,
    pace: int,
    spread: bool,
    booked: np.ndarray,
    taken: np.ndarray,
) -> bool:
    """Runs each stage until it must wait for a neighbour. Gives whether all came to their end."""
    stages = len(rounds)
    clocks, place, done = np.full(stages, -(2**40)), starts[:-1].copy(), np.zeros(stages, np.int64)
    given, used = offsets[:-1].copy(), offsets[:-1].copy()
    waiting, is_waiting, count = np.arange(stages), np.ones(stages, np.bool_), stages
    while count:
        count -= 1
        stage = waiting[count]
        is_waiting[stage] = False
        while done[stage] < rounds[stage]:
            event = place[stage]
            clock, blocked = clocks[stage] + table[event, 0], False
            if stage == 0:
                clock = max(clock, done[0] * pace + spread * event * pace // starts[1])
            for port in range(ports.shape[2]):
                link = ports[stage, 0, port]
                if link >= 0 and table[event, 1] >> port & 1:
                    blocked |= used[link] == given[link]
                    clock = max(clock, 0 if blocked else booked[used[link]] + links[link, 2])
                link = ports[stage, 1, port]
                if link >= 0 and table[event, 3] >> port & 1:
                    freed = given[link] - depths[link]
                    blocked |= freed >= used[link]
                    if freed >= offsets[link] and not blocked:
                        clock = max(clock, taken[freed] + 1)
            if blocked:
                break
            for side in range(2):
                for port in range(ports.shape[2]):
                    link = ports[stage, side, port]
                    if link < 0 or not table[event, 2 + side] >> port & 1:
                        continue
                    other = links[link, side]
                    if side:
                        booked[given[link]] = clock
                        given[link] += 1
                    if not side or other < 0:
                        taken[used[link]] = clock + side * links[link, 2]
                        used[link] += 1
                    if other >= 0 and not is_waiting[other]:
                        waiting[count], is_waiting[other] = other, True
                        count += 1
            clocks[stage], place[stage] = clock, event + 1
            if event + 1 == starts[stage + 1]:
                place[stage] = starts[stage]
                done[stage] += 1
    return (done == rounds).all()
