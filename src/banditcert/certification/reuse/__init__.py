"""Recognising the rows that a policy was learned from, which cannot certify it."""
