"""An object store, as the source of reads and the target of conversions."""

import pickle

import pytest
import xarray
import zarr

import bp5
from support.arrays import assert_same, counting
from support.remote_runs import FIELD, assert_is_run, write_run
from support.small_series import INDICES, write_series


def test_reading(bucket, path):
    bucket.upload(write_run(path).parent)
    url, options = f"{bucket.url}/run.bp", {"storage_options": bucket.options}
    assert_is_run(run := bp5.open(url, **options))
    assert_is_run(pickle.loads(pickle.dumps(run)))
    assert bp5.verify(url, **options).ok
    assert bp5.query(url, f"E > {FIELD.max()}", **options).count() == 3
    assert_same(xarray.open_dataset(url, engine="bp5", **options)["E"][1].values, FIELD + 1)
    with pytest.raises(FileNotFoundError, match=r"other\.bp"):
        bp5.open(f"{bucket.url}/other.bp", **options)


def test_a_file_based_series(bucket, tmp_path):
    bucket.upload(write_series(tmp_path / "data_%06T.bp").parent)
    with bp5.Series(f"{bucket.url}/data_%T.bp", storage_options=bucket.options) as series:
        assert list(series.iterations) == INDICES
        assert_same(series.iterations[50].meshes["E"]["x"].read(), counting(4, 6) + 50)


@pytest.mark.parametrize("checksums", [True, False])
def test_objects_that_are_replaced(bucket, path, checksums):
    bucket.upload(write_run(path, checksums=checksums).parent)
    array = bp5.open(f"{bucket.url}/run.bp", storage_options=bucket.options).steps[0]["E"]
    bucket.upload(write_run(path, offset=100, checksums=checksums).parent)
    with pytest.raises(bp5.DamagedError, match="replaced"):
        array[0, 0]


def test_following_uploads(bucket, path):
    with bp5.open(path, "w") as out:
        bucket.upload(path.parent)
        steps = bp5.open(f"{bucket.url}/run.bp", storage_options=bucket.options).follow(60)
        for n in range(2):
            with out.step() as step:
                step["E"] = FIELD + n
            bucket.upload(path.parent)
            assert_same(next(steps)["E"][1], FIELD[1] + n)
    bucket.upload(path.parent)
    assert list(steps) == []


def test_refused_and_missing_credentials(web):
    web.fault = lambda request: 403
    for login in ({"key": "dummy-key", "secret": "dummy-secret"}, {}):
        with pytest.raises(PermissionError, match=r"s3://b/run\.bp") as caught:
            bp5.open("s3://b/run.bp", storage_options=login | {"endpoint_url": web.url})
        assert "dummy" not in str(caught.value)


def test_converting_from_and_to_a_bucket(bucket, path, tmp_path):
    bucket.upload(write_run(path).parent)
    source, target = f"{bucket.url}/run.bp", f"{bucket.url}/out/run.zarr"
    both = {"storage_options": bucket.options, "target_options": bucket.options}
    assert str(bp5.convert(source, target, **both).target) == target
    bp5.convert(path, tmp_path / "run.zarr")
    local = [
        str(f.relative_to(tmp_path)) for f in (tmp_path / "run.zarr").rglob("*") if f.is_file()
    ]
    assert {key[4:] for key in bucket.objects() if key.startswith("out/")} == set(local)
    bucket.files.get(f"{bucket.name}/out/run.zarr", str(tmp_path / "fetched"), recursive=True)
    assert_same(zarr.open(tmp_path / "fetched")["E"][2], FIELD + 2)
    bp5.convert(target, tmp_path / "back.bp", **both)
    assert_is_run(bp5.open(tmp_path / "back.bp"))
    with pytest.raises(FileExistsError, match="force replaces it"):
        bp5.convert(source, target, **both)
    bp5.convert(source, target, variables="time", force=True, **both)
    assert not any("/E/" in key for key in bucket.objects())


def test_a_series_to_a_store_for_each_iteration(bucket, tmp_path):
    source, target = write_series(tmp_path / "run.bp"), f"{bucket.url}/data_%T.zarr"
    bp5.convert(source, target, target_options=bucket.options)
    assert {f"data_{index}.zarr/zarr.json" for index in INDICES} <= set(bucket.objects())


def test_a_target_has_no_root_until_it_is_complete_and_goes_with_a_failure(bucket, path):
    def fail(done, total):
        if keys := bucket.objects():
            assert "run.zarr/zarr.json" not in keys
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bp5.convert(
            write_run(path), f"{bucket.url}/run.zarr", target_options=bucket.options, progress=fail
        )
    assert bucket.objects() == []


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("out.h5", {}, "only Zarr"),
        ("out.bp", {}, "only Zarr"),
        ("r*.zarr", {}, "for a pattern"),
        ("run.bp", {"format": "zarr"}, "force replaces only Zarr"),
    ],
)
def test_targets_that_are_refused(bucket, path, name, options, words):
    bucket.upload(write_run(path).parent)
    before, target = bucket.objects(), f"{bucket.url}/{name}"
    with pytest.raises((bp5.Error, OSError, ValueError), match=words):
        bp5.convert(path, target, force=True, target_options=bucket.options, **options)
    assert bucket.objects() == before


def test_a_failure_leaves_the_old_target_and_nothing_replaces_the_source(bucket, path):
    target, options = f"{bucket.url}/run.zarr", {"target_options": bucket.options, "force": True}
    bp5.convert(write_run(path), target, **options)
    before = bucket.objects()
    for source, mistake in [(path.with_name("absent.bp"), {}), (path, {"variables": "nothing"})]:
        with pytest.raises((FileNotFoundError, ValueError)):
            bp5.convert(source, target, **options, **mistake)
    inside = f"s3a://{bucket.name}/run.zarr/in.bp"
    for places in [(inside, target), (inside, f"{target}/in.bp/out.zarr")]:
        with pytest.raises(ValueError, match="the source"):
            bp5.convert(*places, storage_options=bucket.options, **options)
    assert bucket.objects() == before
    bp5.convert(path, target, **options)
    assert bucket.objects() == before
