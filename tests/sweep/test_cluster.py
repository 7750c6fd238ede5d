"""Real schedulers, workers and clients. Only Yosys is stood in for, so that it can be held."""

import os
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from distributed import LocalCluster

import bnn
from bnn.sweep.record import read_sweep
from tests.sweep.processes import cluster, kill, process, wait_until

LANES = (8, 16, 32, 64)
SWEEP = {"device": "ice40-hx8k", "lanes": LANES, "prune": False, "simulator": "myhdl", "count": 1}
OPTIONS = "--device ice40-hx8k --lanes 8,16,32,64 --no-prune --simulator myhdl --count 1"


def listening(pid):
    sockets = psutil.Process(pid).net_connections("inet")
    return [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]


def test_a_cluster_gives_the_local_results_whatever_is_killed(net, tools, tmp_path, monkeypatch):
    """One test, as starting the processes takes most of its time."""
    with ThreadPoolExecutor(1) as background:
        environment = dict(os.environ)
        with tools.held_after(0):
            sweep = background.submit(bnn.explore, net, tmp_path / "local", **SWEEP, workers=1)
            wait_until(lambda: tools.runs or sweep.done())
            for pid in (os.getpid(), *tools.runs):
                assert set(listening(pid)) == {"127.0.0.1"}
        local = sweep.result()
        assert [(p.status, p.mismatches) for p in local.points] == [("done", 0)] * len(LANES)
        assert not psutil.pid_exists(tools.runs[0]) and dict(os.environ) == environment

        with cluster(tmp_path, workers=2) as (client, workers):
            remote = SWEEP | {"scheduler": client.scheduler.address}
            resume_a_killed_client(net, tools, tmp_path, monkeypatch, client, remote, local)
            refuse_odd_workers(net, tmp_path, client, remote)

            monkeypatch.setenv("BNN_CACHE", str(tmp_path / "empty"))
            before = len(tools.runs)
            with tools.held_after(0):
                sweep = background.submit(bnn.explore, net, tmp_path / "survivor", **remote)
                wait_until(lambda: len(tools.runs) == before + 2 or sweep.done())
                assert set(tools.runs[before:]) == {worker.pid for worker in workers}
                kill(workers[0])
            assert sweep.result().points == local.points
            assert len(tools.runs) == before + len(LANES) + 1


def resume_a_killed_client(net, tools, tmp_path, monkeypatch, client, remote, local):
    before, home = len(tools.runs), tmp_path / "client"
    command = ("explore", net, *OPTIONS.split(), "--scheduler", remote["scheduler"], "-o", "out")
    with tools.held_after(1), process(home, "bnn", *command) as first:
        wait_until(lambda: len(tools.runs) == before + 3 or first.poll() is not None)
    statuses = [point.status for point in read_sweep(home / "out").points]
    assert sorted(statuses) == ["done", "waiting", "waiting", "waiting"]
    # The two that were under way end while no client is there.
    wait_until(lambda: not any(client.processing().values()))
    monkeypatch.setenv("BNN_CACHE", str(home / "cache"))
    again = bnn.explore(net, home / "out", **remote)
    assert (again.points, again.tools, again.reused) == (local.points, local.tools, 1)
    assert len(tools.runs) == before + len(LANES)
    assert not client.list_datasets()


def refuse_odd_workers(net, tmp_path, client, remote):
    odd = min(client.nthreads())
    (other := tmp_path / "other" / "bnn_kit-0.0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: bnn-kit\nVersion: 0.0.1\n")
    client.run(lambda: sys.path.insert(0, str(other.parent)), workers=[odd])
    with pytest.raises(bnn.BnnError, match=f"worker {odd} has bnn-kit 0.0.1. Install"):
        bnn.explore(net, tmp_path / "odd", **remote)
    client.run(lambda: sys.path.pop(0), workers=[odd])
    client.run(lambda: os.environ.update(PATH=""), workers=[odd])
    with pytest.raises(bnn.BnnError, match=r"On the worker .*: GHDL is not on the PATH"):
        bnn.explore(net, tmp_path / "odd", **remote | {"simulator": "ghdl"})
    with pytest.raises(bnn.BnnError, match="yosys is"):
        bnn.explore(net, tmp_path / "odd", **remote)
    client.run(lambda path: os.environ.update(PATH=path), os.environ["PATH"], workers=[odd])


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:x", "ftp://127.0.0.1:1"])
def test_a_bad_address_is_refused(net, tmp_path, address):
    with pytest.raises(bnn.BnnError, match="is not a scheduler's address"):
        bnn.explore(net, tmp_path / "out", **SWEEP, scheduler=address)


def test_a_closed_port_gives_one_message_soon(net, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("bnn.sweep.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address, start = f"127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        with pytest.raises(bnn.BnnError, match=f"^No Dask scheduler answers at {address}[^\n]*$"):
            bnn.explore(net, tmp_path / "out", **SWEEP, scheduler=address)
    assert time.monotonic() - start < 25, "Dask's own patience is 30 seconds"
    assert capfd.readouterr() == ("", "") and not (tmp_path / "out").exists()


def test_a_scheduler_that_goes_away_gives_one_message(net, tools, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        ThreadPoolExecutor(1) as background,
        LocalCluster(n_workers=1, processes=False, **loopback) as own,
        tools.held_after(0),
    ):
        remote = SWEEP | {"scheduler": own.scheduler_address}
        sweep = background.submit(bnn.explore, net, tmp_path / "out", **remote)
        wait_until(lambda: tools.runs or sweep.done())
        own.sync(own.scheduler.close)
        with pytest.raises(bnn.BnnError, match="The scheduler went away"):
            sweep.result()
