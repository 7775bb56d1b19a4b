"""Allele-specific expression: which copy of a gene is expressed, in which cells, and how surely."""

import lazy_loader

__version__ = "0.3.0"
# The names are listed in __init__.pyi and load on first use, so that a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
