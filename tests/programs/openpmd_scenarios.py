"""Scenarios for 3 ranks, with a series in each encoding."""

from functools import partial

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from support.openpmd_sample import NAMES, place
from support.scenarios import run_on_this_rank


def ranks_differ_in_flushes_and_data(open_series, path, comm):
    with open_series() as series:
        for index in (1, 2):  # Neither is closed.
            rho = series.iterations[index].meshes["rho"]
            rho.reset_dataset(io.Dataset("f8", [5]))
            rho[comm.rank] = index + comm.rank
            series.flush()
            if comm.rank == 0:
                rho[3] = 9
                series.flush()
            series.flush()
            species = series.iterations[index].particles["e"]
            species["id"].reset_dataset(io.Dataset("u8", [io.Dataset.JOINED_DIMENSION]))
            species["id"].store_chunk(np.full(comm.rank, comm.rank, "u8"))
            species["mass"] = 0.5
            if comm.rank == 2:
                series.iterations[index].meshes["lonely"] = np.ones(2)
        series.iterations[1].time = 7.0
        for index in (1, 2):
            series.iterations[index].close()
        if comm.rank == 0:
            series.comment = "late"
    with io.Series(path, "r", comm) as series:
        assert (series.iterations[1].time, series.comment) == (7, "late")
        for index in (1, 2):
            meshes, species = (
                series.iterations[index].meshes,
                series.iterations[index].particles["e"],
            )
            assert meshes["rho"][:].tolist() == [index, index + 1, index + 2, 9, 0]
            assert meshes["lonely"][:].tolist() == [1, 1]
            assert species["id"][:].tolist() == [1, 2, 2]
            assert species["mass"][:].tolist() == [0.5] * 3


def a_failing_rank_costs_only_the_open_iteration(open_series, path, comm):
    for closes in (True, False):

        def run(closes=closes):
            with open_series() as series:
                for index in range(3):
                    iteration = series.iterations[index]
                    iteration.meshes["rho"] = np.ones(2)
                    if (index, comm.rank) == (1, 1):
                        raise ZeroDivisionError
                    if closes:
                        iteration.close()

        with pytest.raises(ZeroDivisionError if comm.rank == 1 else bp5.AbortedError):
            run()
        comm.Barrier()
        assert list(io.Series(path, "r", comm).iterations) == [0]


def a_rank_that_fails_between_iterations_fails_the_others(open_series, path, comm):
    def run(culprit, last):
        with open_series() as series:
            for index in range(2):
                series.iterations[index].close()
                if (index, comm.rank) == (last, culprit):
                    raise ZeroDivisionError

    for culprit, last in (0, 0), (1, 0), (0, 1), (2, 1):
        with pytest.raises(ZeroDivisionError if comm.rank == culprit else bp5.AbortedError):
            run(culprit, last)
        assert list(io.Series(path, "r", comm).iterations) == list(range(last + 1))


def bad_options_on_one_rank_raise_on_all(_, path, comm):
    with pytest.raises(FileNotFoundError if comm.rank == 1 else bp5.AbortedError):
        io.Series(path, "w", comm, "@missing.json" if comm.rank == 1 else None)


def the_ranks_together_make_an_unclosed_iteration_whole(open_series, path, comm):
    def run(last):
        series = open_series()
        try:
            for value, writers in (1, 3), (2, 3), (3, 2):
                for index in range(2):
                    iteration = series.write_iterations()[index]
                    rho = iteration.meshes["rho"].reset_dataset(io.Dataset("i4", [3]))
                    if comm.rank < writers:
                        rho[comm.rank] = value
                    if (value, index) == (last, 1):
                        raise ZeroDivisionError
        finally:
            series.close()

    for last in (2, 3):
        with pytest.raises(ZeroDivisionError):
            run(last)
        assert io.Series(path, "r", comm).iterations[1].meshes["rho"][:].tolist() == [2, 2, 2]


def a_missing_series_raises_on_every_rank(_, path, comm):
    with pytest.raises(FileNotFoundError):
        io.Series(path, "r", comm)


def in_encoding(scenario, encoding, folder, comm):
    path, options = place(folder, encoding), {"iteration_encoding": encoding}
    scenario(lambda: io.Series(path, "w", comm, options), path, comm)


SCENARIOS = {
    f"{scenario.__name__}-{encoding}": partial(in_encoding, scenario, encoding)
    for scenario in (
        ranks_differ_in_flushes_and_data,
        a_failing_rank_costs_only_the_open_iteration,
        a_rank_that_fails_between_iterations_fails_the_others,
        bad_options_on_one_rank_raise_on_all,
        the_ranks_together_make_an_unclosed_iteration_whole,
        a_missing_series_raises_on_every_rank,
    )
    for encoding in NAMES
}

if __name__ == "__main__":
    run_on_this_rank(SCENARIOS)
