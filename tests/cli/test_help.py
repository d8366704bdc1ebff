import re

import pytest

from paramspace.cli.app import app

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_python_types(cli, command):
    status, out, _ = cli(*command.split(), "--help")
    assert status == 0
    assert "Usage: paramspace" in out
    assert not re.search(r"<\w", out)
