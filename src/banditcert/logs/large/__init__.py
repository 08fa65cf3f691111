"""A log that is too large for memory. A sample of its users is read as any log is, and the rest piece by piece.

- `logs/pieces/` cuts a table into pieces of whole users, and adds up a function's results on them.
- `reading.py` draws the sample, and reads it. That settles a `Form`, by which any piece becomes a small `Log`.
- A pass over all the pieces then checks every cell and takes the `Census`. If it meets what the sample lacked, such as
  a rare action, that becomes `Known` and the sample is read again.
- The sample's records carry the `Rest`, through which any tally can be made of the whole log.
- In `certification/`, a `Remainder` says which rows of the rest certify. The sample's bets fix the `Stakes`, under
  which a `Ledger` tallies each piece, just as it does a log in memory.
"""
