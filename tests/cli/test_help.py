"""The help of a flag says what it does for that command."""

import pytest

from pythae_bf.cli import main


@pytest.mark.parametrize(
    ("command", "words"),
    [("evaluate", "no effect here"), ("run", "one batched network"), ("run", "at most N")],
)
def test_the_help_of_a_flag_fits_its_command(command, words, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert words in " ".join(capsys.readouterr().out.replace("│", " ").split())
