"""Learning to rank: features, neural and tree rankers, and honest evaluation.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import neurank`
loads no heavy library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
