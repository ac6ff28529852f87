"""A tensor of a graph that is being built, with its values in each of several worlds.

One world has the real inputs. The next has the noise of fixed point added after each node, which shows how far rounding
may move a result. Where a dimension has a range, two more stand at its ends.
"""

from dataclasses import dataclass

import numpy as np

REAL, NOISY = 0, 1
NOISE = 2.0**-15
# Where the inputs are scaled, the noise is this share of each tensor's peak.
NOISE_SHARE = 2.0**-20


@dataclass(eq=False)
class Tensor:
    name: str
    worlds: list
    # An exact tensor has the same values in every number format.
    exact: bool = True
    constant: bool = False

    @property
    def values(self):
        return self.worlds[REAL]

    @property
    def shape(self):
        return list(self.values.shape)

    @property
    def least_shape(self):
        return [min(world.shape[axis] for world in self.worlds) for axis in range(self.rank)]

    @property
    def rank(self):
        return self.values.ndim

    @property
    def dtype(self):
        return self.values.dtype

    @property
    def is_float(self):
        return self.dtype.kind == "f"

    @property
    def peak(self):
        return float(np.abs(self.values).max(initial=0))

    @property
    def slack(self):
        """How far the noise has moved it."""
        if not self.is_float:
            return 0.0
        return float(np.nanmax(np.abs(self.worlds[NOISY].astype(np.float64) - self.values), initial=0))

    def has_range(self, axis):
        return len({world.shape[axis] for world in self.worlds}) > 1

    def is_like(self, other):
        shapes = zip(self.worlds, other.worlds, strict=True)
        return self.dtype == other.dtype and all(ours.shape == theirs.shape for ours, theirs in shapes)

    def disturb(self, noise):
        self.worlds[NOISY] = np.asarray(self.worlds[NOISY] + noise, np.float32)
