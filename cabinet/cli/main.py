"""The `cabinet` command. Each command imports what it needs when it runs, to start quickly."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer
from pydantic import ValidationError

from cabinet.agent import command as agent_command
from cabinet.cli import (
    catalogue_commands,
    client_commands,
    eval_commands,
    learn_commands,
    system_commands,
    train_commands,
)
from cabinet.shared.errors import InputError, UnavailableError, explain

EXTRAS = dict.fromkeys(("onnx", "pywt", "timm", "torch", "torchvision"), "train") | {
    "transformers": "label"
}

app = typer.Typer(
    help="Vision checkout for smart retail cabinets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (
    system_commands,
    catalogue_commands,
    client_commands,
    agent_command,
    learn_commands,
    train_commands,
    eval_commands,
):
    app.add_typer(commands.app)


def print_version(asked: bool) -> None:
    if asked:
        print(f"cabinet {version('cabinet')}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Takes the options that come before a command."""


def run() -> None:
    try:
        app(prog_name="cabinet")
    except (InputError, UnavailableError, OSError) as error:
        sys.exit(f"error: {error}")
    except ValidationError as error:
        sys.exit(f"error: {error.title}: {explain(error.errors())}")
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        sys.exit(f'error: this command needs {error.name}: pip install ".[{EXTRAS[error.name]}]"')
