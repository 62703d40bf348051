"""Many workers on one core."""

from collections.abc import Callable, Iterator

from w2v_hs.training.team import Team


class InterleavedTeam(Team):
    """Workers that take turns on one thread: repeatable, and as stale as on that many real cores.

    Few cores hide faults in merging, so tests and benchmarks pass one of these as `threads`.
    """

    ticks_per_turn = 256  # fewer than between any two merges

    def run(self, loops: list[Iterator[None]], stop: Callable[[], None]) -> None:
        while loops:
            loops = [loop for loop in loops if next(loop, StopIteration) is None]
