"""The one reader of users' tables. Its messages give a place and a cause, and never quote a cell."""

from clingate.data.tables.column import Column
from clingate.data.tables.formats import read_table
from clingate.data.tables.table import Table

__all__ = ["Column", "Table", "read_table"]
