"""Learn a better policy from logged bandit feedback, and certify it."""

import lazy_loader

# Names load on first use (see __init__.pyi), so that serving a policy never imports torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
