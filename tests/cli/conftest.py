import json

import pytest

import bnn
from bnn.cli import main
from tests.networks import random_graph


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bnn.Network(random_graph([12, 3])).save("net.bnn")

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output, errors = capsys.readouterr()
        assert stop.value.code == status, errors
        return json.loads(output) if "--json" in line else errors if status else output

    return run
