"""PAC-Bayes bounds on a policy's expected cost, which both train a policy and certify it.

`banditcert.learn(log, method)` uses them by name. docs/methods.md compares them, and `bounds.base` has the notation.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
