"""Certificates and logs, put into words and pages."""
