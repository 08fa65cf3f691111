"""Vowpal Wabbit's logs: text for --cb and --cb_adf, JSON and DSJSON. docs/vw.md has the rules."""
