"""Turning a log's context columns into the numbers that models see."""
