"""Lower confidence limits on a mean, by betting against each value that it might have.

A gambler starts with a wealth of 1, and scales it by 1 + λ(z - m) for each outcome z. If the true mean is at most m,
and each stake λ ≥ 0 was chosen before its outcome was seen, the wealth reaches 1/δ with probability at most δ. So
reaching it rejects m. This holds for any number of outcomes, and they need no upper bound (Waudby-Smith, Wu, Ramdas,
Karampatziakis and Mineiro, 2022).
"""
