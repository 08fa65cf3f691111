"""The sizes past which a log is refused, and those that bound the memory of work on it."""

MAX_ACTIONS = 1_000  # without items or candidates
MAX_ITEMS = 5_000_000
MAX_ITEM_CELLS = 250_000_000  # items × their encoded features
MAX_CANDIDATES = 100_000  # in one row
MAX_POSITIONS = 1_000  # in a ranked list
MAX_LISTED = 500_000_000  # in all the rows' lists together
MAX_PLACES = 5_000_000_000  # rows × the longest list
MAX_CATEGORIES = 1_000  # in one column. More are hashed
MAX_FEATURES = 10_000  # after encoding, sparse and hashed columns aside
MAX_SPARSE_FEATURES = 1 << 20  # the indices that are kept of all sparse and hashed columns
MAX_COLUMNS = MAX_FEATURES + MAX_ACTIONS
MAX_LINE = 1 << 21  # characters in a line of a text file
MAX_USER_ROWS = 250_000  # of one user in a large log. Any more are left out
MAX_NESTING = 32  # levels of records and lists
HARMLESS_COPIES = 0.005  # the share of rows that may be exported twice

LARGE_ROWS = 2_000_000  # a log with more is worked on in pieces
CHECKED_ROWS = 250_000  # about the sample of such a log that is checked
PIECE_ROWS = 1 << 18
_SAMPLE_BYTES, _PIECE_BYTES = 1 << 29, 1 << 26

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = 1 << 16


def batch_rows(width: int) -> int:
    """How many rows of `width` numbers to handle at a time."""
    return min(_BATCH_ROWS, max(1, _BATCH_CELLS // max(width, 1)))


def piece_rows(row_bytes: float) -> int:
    """How many rows of this size make a piece of a large log."""
    return min(PIECE_ROWS, max(1, int(_PIECE_BYTES / row_bytes)))


def sample_rows(wanted: int, row_bytes: float) -> int:
    """A sample of wide rows has fewer than are wanted."""
    return min(wanted, max(1, int(_SAMPLE_BYTES / row_bytes)))
