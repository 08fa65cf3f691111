"""The integral of `policies.exact`, compiled for many rows."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.compiled import kernel


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8[:, ::1], i8[::1], i8)")
def winning_mass(gaps: Floats, cdf: Floats, ratio: Floats, first_nodes: Ints, nodes: int) -> Floats:
    """(rows, K) masses, for gaps in steps of the grid. Each row skips the nodes before its `first_nodes`."""
    subdivisions, reach = len(cdf) - 3, cdf.shape[1] - nodes
    mass, all_below = np.zeros_like(gaps), np.empty(nodes)
    for row in range(len(gaps)):
        all_below[:] = 1
        used = nodes - first_nodes[row]
        for second_pass in (False, True):
            table = ratio if second_pass else cdf
            for action in range(gaps.shape[1]):
                if not gaps[row, action] < reach:
                    continue
                column = int(gaps[row, action])
                within = (gaps[row, action] - column) * subdivisions
                first, column = int(within), column + first_nodes[row]
                # Lagrange's cubic through four neighbouring rows of the table.
                u = within - first
                w0, w1 = -u * (u - 1) * (u - 2) / 6, (u + 1) * (u - 1) * (u - 2) / 2
                w2, w3 = -(u + 1) * u * (u - 2) / 2, (u + 1) * u * (u - 1) / 6
                t0, t1 = table[first, column:], table[first + 1, column:]
                t2, t3 = table[first + 2, column:], table[first + 3, column:]
                if second_pass:
                    total = 0.0
                    for j in range(used):
                        total += all_below[j] * (w0 * t0[j] + w1 * t1[j] + w2 * t2[j] + w3 * t3[j])
                    mass[row, action] = total
                else:
                    for j in range(used):
                        product = all_below[j] * (w0 * t0[j] + w1 * t1[j] + w2 * t2[j] + w3 * t3[j])
                        all_below[j] = product if product > 1e-200 else 0.0  # denormals are slow
    return mass
