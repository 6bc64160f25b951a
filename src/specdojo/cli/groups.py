"""Command groups that load a command only when it is used, and that show errors without a traceback."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from specdojo.errors import SpecdojoError


class LazyGroup(click.Group):
    """`homes` maps a command's name to `module:function` within this package."""

    def __init__(self, *args: Any, homes: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.homes = homes

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.homes, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.homes:
            return super().get_command(ctx, cmd_name)
        module, _, function = self.homes[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"specdojo.cli.{module}"), function)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            raise click.NoSuchCommand(
                error.command_name, possibilities=self.list_commands(ctx), ctx=ctx
            ) from None


class MainGroup(LazyGroup):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a task's title must not crash a Latin-1 terminal
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (SpecdojoError, OSError) as error:
            from specdojo.text.printable import printable

            said = str(error)
            if isinstance(error, OSError) and error.strerror:
                said = f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
            raise click.ClickException(printable(said)) from None
        except UnicodeEncodeError as error:
            if error.encoding == "utf-8":  # the text is at fault, not the locale
                raise
            raise click.ClickException(
                f"The locale's encoding, {error.encoding}, can't write {error.object!a:.200}. "
                "Use a UTF-8 locale, or set PYTHONUTF8=1."
            ) from None
        except KeyboardInterrupt:
            ctx.exit(130)
