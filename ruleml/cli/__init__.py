"""The `ruleml` command. Commands import the library when they run, so that `--help` is quick."""

from ruleml.cli.app import main

__all__ = ["main"]
