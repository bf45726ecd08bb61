"""What constraints add to the engine. It loads on first use, since it needs SciPy's sparse matrices."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
