"""`python -m opkiln` is the command line."""

from opkiln._programs import cli

cli()
