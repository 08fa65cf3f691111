"""What every layer shares: decisions, certificates, errors, argument checks, files and seeds."""
