"""`rules`: a small decision tree in the user's own columns, which people and databases can both follow."""
