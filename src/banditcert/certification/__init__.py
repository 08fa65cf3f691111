"""Judging a fixed policy on logged decisions: evidence, confidence limits, checks of the log and the verdict."""
