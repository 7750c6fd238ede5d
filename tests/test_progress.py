import threading

import pytest

from bnn import progress
from bnn.sim.driver import _counter


@pytest.fixture
def hasty(monkeypatch):
    for name in ("_QUIET_SECONDS", "_SECONDS_A_REDRAW", "_SECONDS_A_LINE"):
        monkeypatch.setattr(progress, name, 0.001)
    progress._bars.cache_clear()
    yield
    progress._bars.cache_clear()


def test_quick_work_is_silent(capsys):
    assert list(progress.counted("abc", "Letters")) == ["a", "b", "c"]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("terminal", [False, True])
def test_long_work_is_counted_on_standard_error(hasty, capsys, monkeypatch, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    asked = threading.Semaphore(0)
    with progress.watching("[red]Rows", lambda: asked.release() or 1200, 3000):
        assert asked.acquire(timeout=60) and asked.acquire(timeout=60)
    out, error = capsys.readouterr()
    assert not out and "[red]Rows: 1,200 of 3,000, 0:00:" in error
    assert ("\x1b" in error) == terminal


def test_a_loop_that_fails_leaves_no_watcher():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        for number in progress.counted([1, 0, 2], "Numbers"):
            assert 1 / number
    assert threading.active_count() <= before


def test_a_growing_trace_is_counted_by_whole_lines(tmp_path):
    trace, text = tmp_path / "trace.txt", "in 1\nout 5 0 1 ff\nin 9\nin 12\nend 20\n"
    sent = _counter(trace)
    for length in range(len(text) + 1):
        trace.write_text(text[:length])
        assert sent() == sum(length >= end for end in (5, 23, 29))
