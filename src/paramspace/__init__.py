"""Run a learning model over its whole parameter space, and ask whether people are typical of it.

The public names are listed once, in `__init__.pyi`. They are imported on first use, so that
reading and plotting results never loads JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
