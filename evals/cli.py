"""`phyrpr eval`."""

import typer

app = typer.Typer(help="Evaluate methods, and run the benchmarks.", no_args_is_help=True)
