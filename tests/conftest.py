import os
from collections import Counter

# Tests run side by side, and threads that wait for a core only slow them. This must come before NumPy's import.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(config, items):
    """Among several workers, the files with most slow tests go first, so that none is left to run alone at the end."""
    if hasattr(config, "workerinput"):
        slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
        items.sort(key=lambda item: (item.path.parent.name != "workflow", -slow[item.path]))
