"""Dask arrays and dataframes, in threads and on a cluster of processes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bp5
import bp5.openpmd as io
from support.analysis import WAKEFIELD, write_blocks, write_run
from support.arrays import assert_same, counting, write_steps, write_tiled


def chunks_of(path):
    with bp5.open(path) as run:
        return bp5.to_dask(run.steps[0]["a"]).chunks


def test_chunks_are_the_blocks(path):
    write_tiled(path, counting(10, 7), (4, 5))
    with bp5.open(path) as run:
        variable, array = bp5.to_dask(run["a"]), bp5.to_dask(run.steps[0]["a"], (5, 7))
    assert variable.chunks == ((1,), (4, 4, 2), (5, 2))
    assert array.chunks == ((5, 5), (7,))
    assert_same(variable[0, ::-3, [6, 1]].compute(), counting(10, 7)[::-3, [6, 1]])
    assert_same(array.compute(), counting(10, 7))


def test_no_chunk_edge_runs_through_a_block(path):
    bricks = [((0, 0), (2, 3)), ((0, 3), (2, 5)), ((2, 0), (2, 6)), ((2, 6), (2, 2))]
    write_blocks(path, (6, 8), {"a": [(start, np.ones(shape)) for start, shape in bricks]})
    assert chunks_of(path) == ((2, 2, 2), (8,))


def test_many_small_blocks_are_joined_and_huge_gaps_split(path):
    write_tiled(path, counting(6000), (3,))
    assert chunks_of(path) == ((21,) * 285 + (15,),)
    write_blocks(path, (2**13, 2**13), {"a": [((0, 0), np.ones((0, 0)))]})
    assert chunks_of(path) == ((2**11,) * 4, (2**13,))


def test_gaps_scalars_and_refusals(path):
    with bp5.open(write_run(path)) as run:
        gappy = bp5.to_dask(run["gappy"], fill_value=-1)
        assert gappy.compute().tolist() == [[-1, -1, 1, 2, -1]] * 3
        assert bp5.to_dask(run["time"]).sum().compute() == 1.5
        assert bp5.to_dask(run.steps[1]["time"]).compute() == 0.5
        with pytest.raises(ValueError, match="changes its shape"):
            bp5.to_dask(run["x"])
        with pytest.raises(ValueError, match="local array"):
            bp5.to_dask(run["local"])
        with pytest.raises(ValueError, match="1-D and of one length"):
            bp5.to_dask_dataframe({name: run.steps[0][name] for name in ("x", "gappy")})
    with pytest.raises(KeyError, match="species 'muons'"):
        bp5.to_dask_dataframe(WAKEFIELD, "muons")


def test_a_table_of_plain_arrays(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for rows in (np.arange(3), np.arange(3, 8)):
            step.put("id", rows, shape=bp5.JOINED)
            step.put("x", rows / 2, shape=bp5.JOINED)
    with bp5.open(path) as run:
        table = bp5.to_dask_dataframe(run.steps[0])
    assert table.divisions == (0, 3, 7)
    assert table[table.id > 5].x.compute().to_dict() == {6: 3, 7: 3.5}


def test_only_the_columns_in_use_are_read(path):
    write_steps(path, {"first": np.ones(1000), "second": np.ones(1000)})
    with open(path / "data.0", "r+b") as data:
        data.truncate(9000)
    with bp5.open(path) as run:
        table = bp5.to_dask_dataframe(run.steps[0])
    assert table["first"].sum().compute() == 1000
    with pytest.raises(bp5.DamagedError):
        table["second"].sum().compute()


def test_an_empty_species_keeps_its_columns():
    table = bp5.to_dask_dataframe(WAKEFIELD, "positrons", columns=["weighting"]).compute()
    assert (len(table), list(table)) == (0, ["weighting", "iteration"])


def test_a_component_whose_chunks_lie_in_several_steps(tmp_path):
    path = tmp_path / "run_%T.bp"
    with io.Series(path, "w") as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f8", [8]))
        rho.store_chunk(np.array([1.0, 2, 3]), [0], [3])
        rho.unit_SI = 2.0
    with bp5.open(tmp_path / "run_0.bp", "a") as out, out.step() as step:
        step.put(rho.path, np.array([5.0, 6, 7]), shape=(8,), start=(4,))
    with io.Series(path) as series:
        rho = series.iterations[0].meshes["rho"]
        assert len(rho.arrays) == 2
        assert bp5.to_dask(rho, 5, si=True).compute().tolist() == [2, 4, 6, 0, 10, 12, 14, 0]
    assert bp5.query(path, "rho < 6").to_df()["rho"].tolist() == [1, 2, 3, 5]


def test_on_a_cluster_of_processes(path):
    write_tiled(path, counting(10, 7), (4, 5))
    with bp5.open(path) as run:
        array = bp5.to_dask(run["a"])
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        last = series.iterations[60]
        field, wanted_field = bp5.to_dask(last.meshes["E"]["y"]), last.meshes["E"]["y"][...]
        beam, wanted_beam = (
            bp5.to_dask_dataframe(last.particles["beam"]),
            last.particles["beam"].to_df(),
        )
        weights = series.to_df("electrons").groupby("iteration").weighting.sum()
    with (
        LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        assert_same(array.compute(), counting(1, 10, 7))
        assert_same(xr.open_dataset(path, chunks={})["a"].values, counting(1, 10, 7))
        assert_same(field.compute(), wanted_field)
        meshes = xr.open_dataset(WAKEFIELD, engine="bp5", chunks={})
        assert_same(meshes["E_y"].sel(iteration=60).values, wanted_field)
        pd.testing.assert_frame_equal(beam.compute(), wanted_beam)
        electrons = bp5.to_dask_dataframe(WAKEFIELD, "electrons")
        found = electrons.groupby("iteration").weighting.sum().compute()
        pd.testing.assert_series_equal(found.sort_index(), weights)
