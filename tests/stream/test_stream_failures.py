"""Ends that die, stop or lie, and strangers."""

import contextlib
import os
import random
import signal
import socket
import struct
import sys
import threading
import time
from base64 import b64decode

import numpy as np
import pytest

import bp5
from support.background import add

WRITER = """if True:
    import ast, itertools, os, sys, time, numpy as np, bp5
    with bp5.open(sys.argv[1], "w", **ast.literal_eval(sys.argv[2])) as out:
        if "fork" in sys.argv and os.fork() == 0:
            time.sleep(60)
        for number in itertools.count():
            with out.step() as step:
                step["x"] = np.full(500_000, number)
            print(number, flush=True)
            if number == 2 and "fail" in sys.argv:
                raise RuntimeError("diverged")
"""
READER = """if True:
    import sys, bp5
    print("ready", flush=True)
    for step in bp5.open(sys.argv[1], timeout=60).follow():
        step["x"][:]
        print(step.index, flush=True)
"""


def follow_and_check(run):
    for step in run.follow(20):
        assert (step["x"][:] == step.index).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_writer_raises_and_gives_no_wrong_value(live, start, beside, seed):
    writer = start(sys.executable, "-c", WRITER, live, {}, *["fork"][: seed % 2])
    with bp5.open(live, timeout=60) as run:
        beside(lambda: (time.sleep(random.Random(seed).uniform(0, 0.05)), writer.kill()))
        with pytest.raises(bp5.AbortedError, match=r"the writer of .* has failed"):
            follow_and_check(run)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(writer.pid, signal.SIGKILL)  # Its child.


def test_a_writer_that_raises_does_not_look_finished_and_what_is_saved_stays(live, path, start):
    start(sys.executable, "-c", WRITER, live, {"queue_limit": 1}, "fail")
    with pytest.raises(bp5.AbortedError, match=r"run.bp has the [23] steps before"):
        bp5.convert(live, path, timeout=60)
    assert bp5.open(path)["x"][:2, -1].tolist() == [0, 1]


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminated"])
def test_an_interrupted_command_keeps_the_steps_that_it_has_saved(live, path, start, end):
    saver = start(sys.executable, "-m", "bp5", "convert", live, path, "--timeout", 60)
    with bp5.open(live, "w", queue_limit=1, reader_timeout=60) as out:
        for number in range(5):
            add(out, np.full(3, number))
        saver.send_signal(end)
        said = saver.communicate(timeout=20)[1]
    with bp5.open(path) as run:
        count = len(run.steps)
        assert count >= 3
        assert run["a"][:].tolist() == [[number] * 3 for number in range(count)]
        assert run.refresh() == "closed"
    assert saver.returncode == 128 + end
    assert said == f"bp5: {path} has the {count} steps before the interruption\n"


@pytest.mark.parametrize(("whole", "kept"), [(0, [-1]), (2, [0, 1])])
def test_ctrl_c_within_a_step_replaces_the_target_only_by_whole_steps(
    live, path, start, whole, kept
):
    def progress(done, _known):
        if done > whole:
            raise KeyboardInterrupt

    with bp5.open(path, "w") as old, old.step() as step:
        step["x"] = np.full(3, -1)
    start(sys.executable, "-c", WRITER, live, {})
    with pytest.raises(KeyboardInterrupt):
        bp5.convert(live, path, timeout=60, force=True, progress=progress)
    assert bp5.open(path)["x"][:, -1].tolist() == kept
    assert not list(path.parent.glob("*.partial"))


def test_one_of_several_ranks_saves_a_stream(live, path, start, mpirun, tmp_path):
    start(sys.executable, "-c", WRITER, live, {})
    (script := tmp_path / "save.py").write_text(
        "import sys, bp5; from mpi4py.MPI import COMM_WORLD as comm\n"
        "assert bp5.convert(*sys.argv[1:], steps='0:2', timeout=60, comm=comm).steps == [0, 1, 2]"
    )
    mpirun(2, script, live, path)
    assert bp5.open(path)["x"][:, -1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_writer_and_the_other_reader_go_on(live, start, beside, end, seed):
    victim = start(sys.executable, "-c", READER, live)
    victim.stdout.readline()
    opening = beside(bp5.open, live, timeout=20)
    with bp5.open(live, "w", readers=2, reader_timeout=1) as out:
        beside(follow_and_check, opening.result())
        last = random.Random(seed).randrange(8)
        for number in range(12):
            with out.step() as step:
                step["x"] = np.full(500_000, number)
                if number == last:
                    victim.send_signal(end)


def test_a_silent_reader_is_dropped_and_knows_it(live, beside, capsys):
    opening = beside(bp5.open, live, timeout=20)
    with bp5.open(live, "w", queue_limit=1, reader_timeout=0.5) as out:
        for number in range(3):
            add(out, np.full(3, number))
    assert "a reader is dropped, since step 0 has waited 0.5 s" in capsys.readouterr().err
    with opening.result() as run, pytest.raises(bp5.AbortedError, match="too slow"):
        list(run.follow())


def test_a_silent_reader_does_not_starve_the_others_of_a_writer_that_discards(live, beside, capsys):
    with bp5.open(live, "w", readers=0, queue_full="discard", reader_timeout=0.5) as out:
        silent, run = bp5.open(live), bp5.open(live)
        seen = beside(lambda: [step.index for step in run.follow(20)])
        for number in range(4):
            add(out, number)
        time.sleep(0.6)
        add(out, 4)
    assert seen.result() == [0, 1, 4]
    assert capsys.readouterr().err.count("a reader is dropped, since step 0") == 1
    silent.close()
    run.close()


def test_a_reader_that_never_comes(live, capsys):
    with bp5.open(live, "w", reader_timeout=0.05) as out:
        for number in range(5):
            add(out, number)
    assert "only 0 of 1 readers have come" in capsys.readouterr().err


def test_a_stale_contact_file_is_waited_out(live, beside):
    with bp5.open(live, "w", readers=0):
        stale = live.read_text()
    with pytest.raises(FileNotFoundError):
        bp5.open(live)
    live.write_text(stale)
    with pytest.raises(ConnectionRefusedError, match="stale"):
        bp5.open(live, timeout=0.05)
    seen = beside(lambda: [step.index for step in bp5.open(live, timeout=20).follow()])
    time.sleep(0.05)
    with bp5.open(live, "w") as out:
        add(out, 0)
    assert seen.result() == [0]


def test_other_hosts_are_told_to_set_the_address(live, mpirun, tmp_path):
    with bp5.open(live, "w", readers=0):
        (copy := tmp_path / "far.sst").write_text(live.read_text().rstrip() + "-far\n")
        with pytest.raises(OSError, match="set BP5_ADDRESS there"):
            bp5.open(copy)
    (script := tmp_path / "nodes.py").write_text(
        "import sys, bp5, pytest; from mpi4py.MPI import COMM_WORLD as comm\n"
        "with pytest.raises(ValueError, match='BP5_ADDRESS'):\n"
        "    bp5.open(sys.argv[1], 'w', comm=comm)\n"
        "bp5.open(sys.argv[1], 'w', comm=comm, readers=0, address='127.0.0.1').close()"
    )
    mpirun(2, script, live, env={"BP5_RANKS_PER_NODE": "1"})


def interrupt(process):
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]


def test_ctrl_c_ends_the_writers_waits(live, start):
    writer = start(sys.executable, "-c", WRITER, live, {"readers": 2})
    with bp5.open(live, timeout=60):
        interrupt(writer)
    writer = start(sys.executable, "-c", WRITER, live, {"queue_limit": 1})
    with bp5.open(live, timeout=60):
        writer.stdout.readline()
        interrupt(writer)
    assert not live.exists()


def test_ctrl_c_ends_the_readers_waits(live, start):
    reader = start(sys.executable, "-c", READER, live)
    reader.stdout.readline()
    interrupt(reader)
    reader = start(sys.executable, "-c", READER, live)
    with bp5.open(live, "w"):
        interrupt(reader)


def test_a_read_from_a_stopped_writer_can_be_interrupted_and_repeated(live, start):
    def ring(*_):
        raise KeyboardInterrupt

    writer = start(sys.executable, "-c", WRITER, live, {})
    with bp5.open(live, timeout=60) as run:
        array = next(run.follow())["x"]
        writer.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, writer.pid, os.WSTOPPED)
        previous = signal.signal(signal.SIGUSR1, ring)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                array[:]
        finally:
            signal.signal(signal.SIGUSR1, previous)
        writer.send_signal(signal.SIGCONT)
        assert not array[:].any()


def test_a_forked_child_cannot_use_the_reader(live, python):
    code = """if True:
        import os, sys, bp5
        with bp5.open(sys.argv[1], "w", readers=0), bp5.open(sys.argv[1]) as run:
            if (child := os.fork()) == 0:
                try:
                    next(run.follow())
                except ValueError as error:
                    print(error, flush=True)
                run.close()
                os._exit(0)
            os.waitpid(child, 0)
    """
    assert "belongs to the process that opened it" in python(code, live)


GREETING = struct.pack("<I4s4I", 0, b"\0HMC", 0x01000014, 2**32 - 1, 7, 0)


def port_in(contact_file):
    contact = contact_file.read_text().splitlines()[1].partition(":")[2]
    return struct.unpack_from("<I", b64decode(contact), 8)[0]


def is_hung_up_on(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(100):
            pass
    return True


@pytest.mark.parametrize(
    "words",
    [
        b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
        GREETING + b"\0DMC" + struct.pack("<I", 2**30) + bytes(12),
        GREETING + b"\0DMC" + struct.pack("<I", 32) + bytes(32),
        GREETING + b"OIBP" + struct.pack("<5I", 28 + 2**20, 2, 0, 12, 2**20) + bytes(12),
    ],
    ids=["other protocol", "long message", "unknown format", "long format"],
)
def test_a_stranger_is_hung_up_on(live, words):
    with bp5.open(live, "w", readers=0):
        with socket.create_connection(("127.0.0.1", port_in(live)), 20) as stranger:
            stranger.sendall(words)
            assert is_hung_up_on(stranger)
        bp5.open(live).close()


def test_the_handle_is_the_password(live):
    with bp5.open(live, "w", readers=0):
        first, second, third = live.read_text().splitlines()
        guess = live.with_name("guess.sst")
        guess.write_text(f"{first}\n0x1234:{second.partition(':')[2]}\n{third}\n")
        with pytest.raises(ConnectionRefusedError):
            bp5.open(guess)


def test_silent_strangers_give_way_to_a_reader(live):
    with bp5.open(live, "w", readers=0), contextlib.ExitStack() as stack:
        address = "127.0.0.1", port_in(live)
        silent = [stack.enter_context(socket.create_connection(address, 20)) for _ in range(140)]
        bp5.open(live).close()
        assert is_hung_up_on(silent[0])
