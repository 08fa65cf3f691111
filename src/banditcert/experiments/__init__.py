"""What the workflow's jobs do."""
