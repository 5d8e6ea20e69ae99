"""The No-U-Turn sampler as plain loops: a map over chains, with the gradient of any log-density inside the step."""

from abreast.mcmc._sampler import Samples, StartError, sample

__all__ = ["Samples", "StartError", "sample"]
