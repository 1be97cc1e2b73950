"""Any order of puts, commits, aborts, crashes and reopenings leaves what a model predicts.

Readers, followers and pickles are held all the while. They give the values that they were opened
on, and may raise instead only if one of their steps has been cut since.
"""

import pickle
import shutil
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import bp5
from support.arrays import assert_same, sample

DTYPES = {"x": "f8", "y": "i2", "mask": "?"}
LENGTHS = st.sampled_from([0, 1, 5, 9000])  # The last fills more than a tile with float64.
ATTRIBUTES = {"name": st.sampled_from(["p", "q"]), "value": st.integers(0, 99)}
OPTIONS = st.fixed_dictionaries({"checksums": st.booleans(), "stats": st.booleans()})

PICKS = st.integers(0, 5)

in_step = precondition(lambda self: self.step is not None)
has_steps = precondition(lambda self: self.committed)


def assert_step(step, committed):
    """The step is that of `committed` with its number. Parts are read first, and so unverified."""
    arrays = committed[step.index][0]
    for name, values in arrays.items():
        assert_same(step[name][1:4], values[1:4], name)
        assert_same(step[name][...], values, name)
    assert sorted(step) == sorted(arrays)
    attrs = {name: v for _, own in committed[: step.index + 1] for name, v in own.items()}
    assert dict(step.attrs) == attrs


class Transactions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.path = self.folder / "run.bp"
        self.out, self.step = bp5.open(self.path, "w"), None
        self.committed = []  # The arrays and the attributes that each step sets.
        self.closing = {}  # Attributes on disk after the last step.
        self.pending = {}  # Set through the writer, and not on disk yet.
        self.arrays, self.attrs = {}, {}  # Of the open step.
        self.seed = 0
        # Each is held with the committed steps that it knows.
        self.readers, self.pickles, self.followers = [], [], []
        self.crashes = 0

    def teardown(self):
        self.out.close()
        shutil.rmtree(self.folder)

    def open_step(self):
        if self.step is None:
            self.step, self.arrays, self.attrs = self.out.step(), {}, {}
            assert self.step.index == len(self.committed)
        return self.step

    @rule(name=st.sampled_from(list(DTYPES)), length=LENGTHS, then_commit=st.booleans())
    def put(self, name, length, then_commit):
        self.seed += 1
        block = sample(length, DTYPES[name], self.seed)
        self.open_step().put(name, block, shape=bp5.JOINED)
        self.arrays.setdefault(name, []).append(block)
        if then_commit:
            self.commit()

    @rule(**ATTRIBUTES)
    def set_with_step(self, name, value):
        self.open_step().attrs[name] = value
        self.attrs[name] = value

    @rule(**ATTRIBUTES)
    def set_with_writer(self, name, value):
        self.out.attrs[name] = self.pending[name] = value
        self.attrs.pop(name, None)

    @rule()
    def commit(self):
        self.open_step().commit()
        arrays = {name: np.concatenate(blocks) for name, blocks in self.arrays.items()}
        self.committed.append((arrays, self.closing | self.pending | self.attrs))
        self.step, self.closing, self.pending = None, {}, {}

    @in_step
    @rule()
    def abort(self):
        self.step.abort()
        self.step = None

    def end_run(self, crashes):
        if crashes:  # A copy of the open dataset is what a kill would leave.
            remains = shutil.copytree(self.path, self.folder / "remains")
            self.out.close()
            shutil.rmtree(self.path)
            remains.rename(self.path)
            self.crashes += 1
        else:
            self.out.close()
            self.closing |= self.pending
        self.step, self.pending = None, {}
        self.dataset_matches()
        assert bp5.verify(self.path).ok

    @rule(crashes=st.booleans(), keep=st.none() | st.integers(-3, 6), options=OPTIONS)
    def append(self, crashes, keep, options):
        self.end_run(crashes)
        count = len(self.committed)
        is_beyond = keep is not None and (keep > count or 0 < count < -keep - 1)
        with pytest.warns(RuntimeWarning, match="keep_steps") if is_beyond else nullcontext():
            self.out = bp5.open(self.path, "a", keep_steps=keep, **options)
        if keep not in (None, -1):
            kept = self.committed[: keep + 1 if keep < 0 else keep]
            if len(kept) < len(self.committed):
                self.committed, self.closing = kept, {}

    @precondition(lambda self: len(self.committed) > 3)
    @rule(crashes=st.booleans())
    def replace(self, crashes):
        self.end_run(crashes)
        self.out, self.committed, self.closing = bp5.open(self.path, "w"), [], {}

    def still_has(self, known):
        return len(known) <= len(self.committed) and known[-1] is self.committed[len(known) - 1]

    @has_steps
    @rule(finds_arrays=st.booleans())
    def hold(self, finds_arrays):
        run, known = bp5.open(self.path), list(self.committed)
        arrays = [(s.index, a) for s in run.steps for a in s.values()] if finds_arrays else []
        self.readers.append((run, known, self.crashes, arrays))
        self.pickles.append((pickle.dumps(run), known))
        followed = bp5.open(self.path)
        self.followers.append((followed, followed.follow(0), list(known), self.crashes, []))

    @rule(keep=st.integers(0, 3), rewrites=st.booleans(), options=OPTIONS)
    def catch_up(self, keep, rewrites, options):
        """Runs the same program again, so that the files get the very sizes that they had."""
        before = self.committed
        self.end_run(crashes=False)
        self.committed = [] if rewrites else before[:keep]
        if rewrites or len(self.committed) < len(before):
            self.closing = {}
        options |= {} if rewrites else {"keep_steps": len(self.committed)}
        self.out = bp5.open(self.path, "w" if rewrites else "a", **options)
        for arrays, attrs in before[len(self.committed) :]:
            for name, values in arrays.items():
                self.put(name, len(values), then_commit=False)
            for name, value in attrs.items():
                self.set_with_step(name, value + 1)
            self.commit()

    @precondition(lambda self: self.readers)
    @rule(pick=PICKS)
    def use_reader(self, pick):
        run, known, crashes, arrays = self.readers[pick % len(self.readers)]
        # The stand-in for a crash also replaces the files.
        must_work = self.still_has(known) and crashes == self.crashes
        allowed = suppress(*[] if must_work else [bp5.DamagedError])
        for number, array in arrays:
            with allowed:
                assert_same(array[1:4], known[number][0][array.name][1:4])
        for step in run.steps:
            with allowed:
                assert_step(step, known)

    @precondition(lambda self: self.pickles)
    @rule(pick=PICKS)
    def unpickle(self, pick):
        pickled, known = self.pickles[pick % len(self.pickles)]
        with nullcontext() if self.still_has(known) else pytest.raises(bp5.DamagedError):
            run = pickle.loads(pickled)
            assert len(run.steps) == len(known)
        for step in run.steps if self.still_has(known) else []:
            assert_step(step, known)

    @precondition(lambda self: self.followers)
    @rule(pick=PICKS)
    def follow(self, pick):
        """Takes all steps that there are. A follower that has failed goes."""
        run, steps, known, crashes, seen = self.followers[pick := pick % len(self.followers)]
        if not self.still_has(known) or crashes != self.crashes:
            del self.followers[pick]
            with pytest.raises(bp5.DamagedError):
                next(steps)
            return
        known[:] = self.committed
        while len(seen) < len(known):
            seen.append(next(steps))
            assert_step(seen[-1], known)
        assert seen == list(run.steps)

    @invariant()
    def dataset_matches(self):
        attrs = {}
        with bp5.open(self.path) as run:
            for step, (_, new_attrs) in zip(run.steps, self.committed, strict=True):
                attrs |= new_attrs
                assert_step(step, self.committed)
            assert dict(run.attrs) == attrs | self.closing


TestTransactions = Transactions.TestCase
TestTransactions.settings = settings(stateful_step_count=25)
