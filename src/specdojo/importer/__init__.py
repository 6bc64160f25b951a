"""Brings a project of the TypeScript SpecDojo over. Nothing outside this package knows its formats."""

from specdojo.importer.transfer import Imported, import_project

__all__ = ["Imported", "import_project"]
