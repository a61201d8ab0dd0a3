"""Read tables from files as people save them."""

from ruleml.data.files.parts import FileError, Options, Part
from ruleml.data.files.reading import read_parts, read_table

__all__ = ["FileError", "Options", "Part", "read_parts", "read_table"]
