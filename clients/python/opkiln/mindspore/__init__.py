"""opkiln for MindSpore: its records in our registry, and our operators in its networks.

The functions of `opkiln` take its tensors without this module being imported.
"""

from opkiln.mindspore._custom import Custom
from opkiln.mindspore._records import import_shipped, register, shipped_records

__all__ = ["Custom", "import_shipped", "register", "shipped_records"]
