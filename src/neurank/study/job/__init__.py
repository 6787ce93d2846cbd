"""One job: its inputs and their caches, its run, and the folder that it writes.

`run` is imported on first use, so that a process which only starts workers loads no ranker.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"running": ["run"]})
