"""Plans (see `model.py`) for any number of ranks, and the ways to spread them over subfiles."""

import itertools
import random

import numpy as np

import bp5
from support.arrays import DTYPES, sample
from support.model import PlannedStep, Put


def every_kind(ranks):
    """Each dtype as each kind of variable and attribute."""
    seeds = itertools.count()
    plan = [PlannedStep(), PlannedStep()]
    for index, step in enumerate(plan):
        step.attrs = {"text": f"étape {index}", "texts": ["one", "", "three"]}
        step.puts += [Put("label", f"µ{index}", rank=rank) for rank in range(ranks)]
        for dtype in DTYPES:
            value = sample((), dtype, next(seeds))[()]
            step.attrs |= {f"one/{dtype}": value, f"many/{dtype}": sample(3, dtype, next(seeds))}
            for rank in range(ranks):
                block = sample((rank + 1 + index, 3), dtype, next(seeds))
                step.puts += [
                    Put(f"scalar/{dtype}", value, rank=rank),
                    Put(f"values/{dtype}", block[0, 0], bp5.LOCAL, rank=rank),
                    Put(f"global/{dtype}", block[:1], (ranks, 3), (rank, 0), rank),
                    Put(f"joined/{dtype}", block, bp5.JOINED, rank=rank),
                    Put(f"local/{dtype}", block.T, bp5.LOCAL, rank=rank),
                ]
    return plan


def irregular(ranks):
    """Empty blocks, ranks and steps, holes, growing shapes, and large blocks among small ones."""
    plan = [PlannedStep() for _ in range(4)]
    for index in (0, 1, 3):
        for rank in range(ranks):
            seed, n = 10 * index + rank, index + 1
            large = sample((300, 500), "f8", seed)
            plan[index].puts += [
                Put("growing", sample(n, "i2", seed), (n * ranks,), (n * rank,), rank),
                Put("large", large[:, 1:-1], (300, 498 * ranks), (0, 498 * rank), rank),
                Put("holes", sample(2, "u1", seed), (5 * ranks,), (5 * rank + 3,), rank),
                Put("holes", sample(1, "u1", seed), (5 * ranks,), (5 * rank,), rank),
                Put("particles", sample((index + rank) % 3, "f4", seed), bp5.JOINED, rank=rank),
                Put("particles", large.ravel().astype("f4"), bp5.JOINED, rank=rank),
                Put("nothing", np.empty((0, 4), "i4"), (0, 4), (0, 0), rank),
            ]
        plan[index].puts.append(Put("whole", sample((2, 3, 4), "i8", index), rank=ranks - 1))
    return plan


def wandering(ranks):
    """Variables that move between ranks, change places in a rank's record and skip steps."""
    choose = random.Random(ranks)
    seeds = itertools.count()
    plan = [PlannedStep() for _ in range(12)]
    for (index, step), number in itertools.product(enumerate(plan), range(3)):
        dtype = ("f8", "i2", "c8")[number]
        for kind in ("scalar", "global", "joined", "local"):
            for rank in choose.sample(range(ranks), choose.choice([0, 1, 1, ranks, ranks // 2])):
                block = sample((choose.randint(1, 3), 2), dtype, next(seeds))
                arguments = {
                    "scalar": (sample((), dtype, index)[()],),
                    "global": (block, (3 * ranks, 2), (3 * rank, 0)),
                    "joined": (block, bp5.JOINED),
                    "local": (block, bp5.LOCAL),
                }[kind]
                step.puts.append(Put(f"{kind}{number}", *arguments, rank=rank))
        choose.shuffle(step.puts)
    return plan


PLANS = {plan.__name__: plan for plan in (every_kind, irregular, wandering)}


def layouts(ranks):
    """Pairs of (subfiles, ranks per node). None leaves the choice to bp5."""
    on_one_node = [(subfiles, None) for subfiles in (None, *range(1, ranks + 1))]
    across_nodes = {2: [(1, 1)], 3: [(2, 1)], 4: [(None, 2), (1, 2), (3, 2)]}
    return on_one_node + across_nodes.get(ranks, [])


def dataset_name(plan_name, layout):
    return "{}-subfiles-{}-node-{}.bp".format(plan_name, *layout)
