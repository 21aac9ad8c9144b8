"""`texture-annotate`. Commands import their work when they run, so that `--help` is instant."""

import typer

from . import commands, figures, find

app = typer.Typer(
    help="Mark a few examples, and a society of texture models labels the whole collection.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(commands.demo)
app.command("open")(commands.open_window)
app.command()(commands.label)
app.command()(commands.apply)
app.command()(commands.export)
app.command()(commands.measure)
app.command()(figures.check)
app.command()(figures.plot)
app.command()(find.find)
app.command()(commands.index)
app.command()(commands.score)
