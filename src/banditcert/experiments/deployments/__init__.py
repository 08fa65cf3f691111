"""The `deployments` target: learn, deploy and log again, for several rounds on one budget of rows."""
