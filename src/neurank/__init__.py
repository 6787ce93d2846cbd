"""Learning to rank: features, neural and tree rankers, and honest evaluation.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import neurank`
loads no heavy library.
"""

import os

import lazy_loader

if os.path.isdir("/sys/kernel/mm/transparent_hugepage"):
    # PyTorch then asks Linux for huge pages, as NumPy does. Mapping each large batch in small ones
    # takes a fifth of an epoch. It reads this when it makes its first tensor.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
