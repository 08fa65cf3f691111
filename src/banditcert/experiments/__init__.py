"""What the workflow's jobs do."""

import gc

# Most jobs are short, and at Python's default threshold a third of their start-up is spent looking for garbage.
gc.set_threshold(200_000)
