"""The manual's commands and Python run, each page from top to bottom in an empty folder."""

import ast
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import bnn
from bnn.cli import main
from tests.docs.pages import NOT_RUN, PAGES, Python, steps
from tests.docs.stand_ins import STAND_INS
from tests.train.extra import backend, needs_training

# Added to the manual's commands, to keep them short. A command's own `--simulator` still counts.
BEFORE = {"sim": ["--simulator", "ghdl"]}
AFTER = {
    "train": {"--epochs": "1"},
    "distill": {"--epochs": "1", "--synthetic": "100"},
    "sim": {"--count": "1"},
}
# An image's tiles have no count, and rasters have no synthetic samples.
REFUSED_WITH = {"--count": "--image", "--synthetic": "patches"}
# CI itself starts with the README's commands, and tests/cli runs the quickstart.
RUN_ELSEWHERE = ("python3", ".venv/bin/")
pytestmark = needs_training


class Reader:
    """Someone who follows a page."""

    def __init__(self, capsys, servers):
        self.capsys, self.servers, self.names, self.urls = capsys, servers, {}, {}

    def follow(self, text):
        for step in steps(text):
            if not step.runs:
                continue
            if isinstance(step, Python):
                self.python(step.source)
            elif step.in_background:
                self.listen(*step.words[1:])
            elif not step.words[0].startswith(RUN_ELSEWHERE):
                self.command(*step.words)

    def python(self, source):
        tree = ast.parse(source)
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        # The tutorial makes its own `photos`.
        supply(["originals"] if "originals" in texts else texts)
        exec(source, self.names)

    def command(self, program, name, *words):
        assert program == "bnn", f"Mark `{program}` as {NOT_RUN}."
        pairs = list(zip((name, *words), words, strict=False))
        # Nothing but the page's own server is ever reached.
        for option, address in pairs:
            assert option not in ("--port", "--scheduler") or address in self.urls, address
        supply(word for option, word in pairs if option != "-o")
        words = [self.urls.get(word, word) for word in words]
        for option, value in AFTER.get(name, {}).items():
            if REFUSED_WITH.get(option) not in words:
                words += [option, value]
        with pytest.raises(SystemExit) as stop:
            main([name, *BEFORE.get(name, []), *words])
        if stop.value.code:
            error = self.capsys.readouterr().err
            if any(tool.remedy and tool.remedy in error for tool in bnn.doctor()):
                pytest.skip(error)
            pytest.fail(f"bnn {name} {' '.join(words)}\n{error}")

    def listen(self, *words):
        """On a free port, which then stands for the page's."""
        command = [sys.executable, "-m", "bnn", *words[:-1], "0", "--json"]
        server = self.servers.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.servers.callback(server.terminate)
        self.urls[f"socket://127.0.0.1:{words[-1]}"] = json.loads(server.stdout.readline())["url"]


def supply(names):
    for name in names:
        if name in STAND_INS and not Path(name).exists():
            STAND_INS[name](Path(name))


@pytest.fixture
def reader(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pooch.create", lambda *_, **__: pytest.fail("An example downloads."))
    with ExitStack() as servers:
        # Compiling an update would take longer than these few batches do.
        backend().tf.config.run_functions_eagerly(True)
        servers.callback(backend().tf.config.run_functions_eagerly, False)
        yield Reader(capsys, servers)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_can_be_followed(reader, page):
    reader.follow(page.read_text("utf-8"))


def test_a_failing_command_is_found_unless_it_is_marked(reader):
    reader.follow(
        f"```sh\nbnn inspect gone.bnn  # {NOT_RUN}\n# {NOT_RUN}\nbnn inspect gone.bnn\n```"
    )
    with pytest.raises(pytest.fail.Exception, match="no network file"):
        reader.follow("```sh\nbnn inspect mnist-tfc && bnn inspect gone.bnn\n```")
