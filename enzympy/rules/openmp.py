"""The calls through which the threads of an OpenMP program divide their work and wait for each other."""

import re
from typing import NamedTuple

BARRIER, CRITICAL, END_CRITICAL = "__kmpc_barrier", "__kmpc_critical", "__kmpc_end_critical"
ALONE, END_ALONE = "__kmpc_serialized_parallel", "__kmpc_end_serialized_parallel"
"""Around a region whose `if` clause is false."""


class Turn(NamedTuple):
    """A call that orders the threads which make it."""

    acquires: bool
    releases: bool
    lock: int | None = None
    """The argument that is the lock."""


TURNS = {
    r"__kmpc_critical(_with_hint)?": Turn(True, False, 2),
    END_CRITICAL: Turn(False, True, 2),
    r"omp_(set|test)_(nest_)?lock_?|enzympy\.omp\.acquire": Turn(True, False, 0),
    r"omp_unset_(nest_)?lock_?|enzympy\.omp\.release": Turn(False, True, 0),
    r"pthread_(mutex|spin|rwlock)_(try|timed|clock)?(rd|wr)?lock": Turn(True, False, 0),
    r"pthread_(mutex|spin|rwlock)_unlock": Turn(False, True, 0),
    r"_ZNSt3__15mutex(4|8try_)lockEv": Turn(True, False, 0),
    r"_ZNSt3__15mutex6unlockEv": Turn(False, True, 0),
    r"__kmpc_ordered": Turn(True, False),
    r"__kmpc_end_ordered": Turn(False, True),
    r"__kmpc_flush|enzympy\.omp\.turn": Turn(True, True),
}
FOREIGN = (
    *(f"pthread_{kind}_" for kind in ("mutex", "spin", "rwlock", "cond", "barrier")),
    *("sem_", "_ZNSt18condition_variable", "_ZNSt3__118condition_variable", "_ZNSt3__15mutex"),
)
"""Other means by which the threads of a region may wait for each other."""
SHARES_WORK = re.compile(r"enzympy\.omp\.(for_static_init|dispatch_next)_\w+|__kmpc_(single|barrier)")
NEEDS_NO_REVERSE = re.compile(
    r"enzympy\.omp\..*|__kmpc_(global_thread_num|push_(num_threads|proc_bind)|for_static_fini|end_single"
    r"|dispatch_((init|fini)_[48]u?|deinit)|(end_)?mas(ter|ked))"
    r"|omp_(get_(?!schedule|place_proc_ids|partition_place_nums|affinity_format)\w+|in_(parallel|final)"
    r"|set_(num_threads|dynamic|nested|schedule|max_active_levels)|(init|destroy)_(nest_)?lock(_with_hint)?)_?"
)
