"""The leaderboard: `auto`, the paper's bounds and other tools, on the same logs. docs/leaderboard.md has the rules."""
