"""`rules`: a small decision tree in the user's own columns, which people and databases can both follow.

`gains` gives each row a doubly robust score for each action. `bins` cuts each column into the conditions that a rule
may ask, `search` finds the tree with the highest total score, and `pruning` keeps the splits that pay in validation.
"""
