"""The options that several commands have."""

import click

steps_option = click.option(
    "--steps",
    metavar="FIRST:LAST:STRIDE",
    help="Only these steps, such as 7, 0:9 or 0:n:10. LAST is included, and n is the end.",
)
step_option = click.option(
    "--step", "-s", type=int, metavar="N", help="Only this step or iteration; -1 is the last."
)
block_option = click.option(
    "--block", "-b", type=click.IntRange(0), metavar="N", help="Only this block of a local array."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
timeout_option = click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="The longest wait for a new step. By default there is no limit.",
)

variables_option = click.option(
    "--variables",
    "-v",
    multiple=True,
    metavar="PATTERN",
    help="Only the variables that match, as in a shell. May be repeated.",
)
memory_option = click.option(
    "--memory",
    default="256MiB",
    show_default=True,
    metavar="SIZE",
    help="The memory for values, on each rank.",
)
force_option = click.option("--force", "-f", is_flag=True, help="Replace TARGET if it exists.")
plain_option = click.option(
    "--plain", is_flag=True, help="Treat an openPMD series as any other dataset."
)
