"""Any order of puts, commits, aborts, crashes and reopenings leaves what a model predicts.

Readers, arrays, followers and pickles that are held meanwhile never show another run.
"""

import operator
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

in_step = precondition(lambda self: self.step is not None)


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
        self.held = []  # Each way to get steps, with the steps that there were.
        self.followers = []  # Each with the steps that it has given.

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

    @precondition(lambda self: self.committed and len(self.held) < 3)
    @rule(kind=st.sampled_from(["reader", "arrays", "pickle"]))
    def hold(self, kind):
        run = bp5.open(self.path)
        arrays, pickled = [dict(step) for step in run.steps], pickle.dumps(run)
        ways = {"reader": lambda: run.steps, "arrays": lambda: arrays}
        steps = ways.get(kind, lambda: pickle.loads(pickled).steps)
        self.held.append((steps, list(self.committed), kind))

    @precondition(lambda self: len(self.followers) < 2)
    @rule()
    def follow(self):
        self.followers.append((bp5.open(self.path), []))

    def begins_with(self, steps):
        return len(steps) <= len(self.committed) and all(map(operator.is_, steps, self.committed))

    @invariant()
    def what_is_held_gives_its_own_run_or_raises(self):
        for steps, known, kind in self.held:
            # A crash moves the folder, which only a pickle can follow.
            must_work = kind == "pickle" and self.begins_with(known)
            with nullcontext() if must_work else suppress(bp5.DamagedError):
                for step, (arrays, _) in zip(steps(), known, strict=True):
                    assert sorted(step) == sorted(arrays)
                    for name, values in arrays.items():
                        assert_same(step[name][:3], values[:3], name)

    @invariant()
    def followers_never_pass_from_one_run_to_another(self):
        for run, given in list(self.followers):
            try:
                run.refresh()
            except bp5.DamagedError:
                self.followers.remove((run, given))
            else:
                assert self.begins_with(given)
                assert len(run.steps) == len(self.committed)
                given[:] = self.committed

    @invariant()
    def dataset_matches(self):
        attrs = {}
        with bp5.open(self.path) as run:
            for step, (arrays, new_attrs) in zip(run.steps, self.committed, strict=True):
                attrs |= new_attrs
                assert dict(step.attrs) == attrs
                assert sorted(step) == sorted(arrays)
                for name, values in arrays.items():
                    assert_same(step[name][...], values, name)
            assert dict(run.attrs) == attrs | self.closing


TestTransactions = Transactions.TestCase
TestTransactions.settings = settings(stateful_step_count=25)
