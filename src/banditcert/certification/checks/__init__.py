"""Checks that a log is what it claims to be. One that fails withholds the certificate, and so costs no δ."""
