"""What the two command lines share. Nothing slow is imported until a command runs."""

import atexit
import gc
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from advcommon.errors import GateFailed, InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Command(click.Command):
    """Refuses a second value for an option that takes one, where click would keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag) and given.count(option) > 1:
                raise InputError(f"{option.opts[0]} is given more than once, and takes one value. Keep one.")
        return super().parse_args(ctx, args)


class Commands(click.Group):
    """Gives each way of ending its own exit status: 1 a missed gate, 2 bad input, 3 our fault, 130 an interrupt."""

    command_class, group_class = Command, type

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        gc.set_threshold(100_000)  # importing and leaving torch otherwise spend seconds in the collector
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except GateFailed:
            sys.exit(1)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)
        except OSError as error:
            click.echo(f"Error: {error}. Put that right and run the same command to carry on.", err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command to carry on.", err=True)
            sys.exit(130)
        except Exception:
            click.echo(f"{traceback.format_exc()}Error: that was unexpected. Please report it.", err=True)
            sys.exit(3)


def stack(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def column_option(role: str, holds: str) -> Decorator:
    return click.option(f"--{role}-column", metavar="NAME", help=f"Column of {holds}, if its name is unusual.")


def group_option() -> Decorator:
    return click.option("--group-column", multiple=True, metavar="NAME", help="Report per value of this; repeatable.")


def example(*commands: str) -> str:
    """An epilog that click leaves unwrapped."""
    return "\b\nExample:\n" + "\n".join(f"  {command}" for command in commands)


shared_options = stack(
    click.option(
        "--data", multiple=True, type=click.Path(), metavar="FILE", help="Input table; repeatable. [a sample]"
    ),
    click.option("--out", type=click.Path(), metavar="DIR", help="Output folder. [runs/<command>-<hash>]"),
    click.option("--config", multiple=True, metavar="PRESET|FILE", help="Settings; repeatable, later ones win."),
    click.option("--set", multiple=True, metavar="KEY=VALUE", help="Change one setting; repeatable."),
    click.option("--format", type=click.Choice(["jsonl", "csv", "tsv", "xlsx", "parquet"]), help="Of tables. [jsonl]"),
    click.option("--seed", type=int, help="Seed of every random choice. [0]"),
    click.option("--device", metavar="NAME", help="cpu, cuda, cuda:N or mps. [the best present]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run shards on this Dask scheduler."),
    click.option("--quiet", "-q", is_flag=True, default=None, help="Print only warnings and errors."),
    column_option("id", "row ids"),
    column_option("text", "texts"),
    column_option("split", "train, dev or test"),
)


def program(package: str, summary: str, first_command: str) -> click.Group:
    """A command group with `--version` and the housekeeping commands."""
    main = Commands(package, help=summary, epilog=example(first_command))
    main.context_settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    click.version_option(package_name="advtext")(main)

    @main.command(epilog=example(f"{package} presets", f"{package} presets paper --copy mine.yaml"))
    @click.argument("name", required=False)
    @click.option("--copy", type=click.Path(path_type=Path), metavar="FILE", help="Save the preset here, to edit.")
    def presets(name: str | None, copy: Path | None) -> None:
        """List the presets, or show or copy one."""
        from advcommon import config

        if name is None:
            for known, path in config.presets(package).items():
                click.echo(f"{known:10} {path.read_text('utf-8').splitlines()[0].lstrip('# ')}")
        elif copy is None:
            click.echo(config.locate(package, name).read_text("utf-8"), nl=False)
        elif copy.exists():
            raise InputError(f"--copy {copy} exists. Choose another name.")
        else:
            copy.write_bytes(config.locate(package, name).read_bytes())

    @main.command(epilog=example(f"{package} cache --clear"))
    @click.option("--clear", is_flag=True, help="Delete every cached result and fitted model.")
    def cache(clear: bool) -> None:
        """Show the size of the cache, or clear it."""
        from advcommon.execution import cache, upkeep

        if clear:
            upkeep.clear()
        sizes = upkeep.sizes()
        for stage, size in [*sizes.items(), (f"in all, at {cache.root()}", sum(sizes.values()))]:
            click.echo(f"{size / 1e6:10.1f} MB  {stage}")

    @main.command(epilog=example(f"{package} fetch hatecheck --out data"))
    @click.argument("name", type=click.Choice(["anli", "asap", "dynahate", "glove", "hatecheck", "snli-hard"]))
    @click.option("--out", type=click.Path(path_type=Path), default="data", metavar="DIR", help="Folder. [data]")
    def fetch(name: str, out: Path) -> None:
        """Download a public data set from its official source."""
        from advcommon import corpora

        click.echo(corpora.fetch(name, out))

    return main
