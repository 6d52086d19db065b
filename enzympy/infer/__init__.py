"""From a probabilistic program to its posterior: `infer`, and the `enzympy-infer` command."""

from enzympy.infer.posterior import Posterior
from enzympy.infer.sampling import Sampler, infer
from enzympy.infer.settings import Settings

__all__ = ["Posterior", "Sampler", "Settings", "infer"]
