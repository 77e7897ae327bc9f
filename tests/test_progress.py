import io

import pytest

from fastknn.jit.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "show", "patience", "shown"),
    [
        (Terminal, None, 0, True),
        (Terminal, None, 60, False),
        (Terminal, False, 0, False),
        (io.StringIO, None, 0, False),
        (io.StringIO, True, 60, True),
    ],
)
def test_only_long_watched_jobs_show_a_bar(monkeypatch, stream, show, patience, shown):
    monkeypatch.setattr("sys.stderr", stderr := stream())
    monkeypatch.setattr("fastknn.jit.progress._PATIENCE", patience)
    with Progress(2, "outer", show) as outer, Progress(2, "inner", True) as inner:
        outer.advance(), inner.advance()
    assert ("outer" in stderr.getvalue()) == shown
    assert "inner" not in stderr.getvalue()
