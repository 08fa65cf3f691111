"""Checks that a log is what it claims to be. One that fails withholds the certificate, and so costs no δ.

Twins, the probe, the counts and the weights are bets, so their rate of false alarms is exact. Balance, hindsight and
the tests of a fit rest on normal approximations.
"""
