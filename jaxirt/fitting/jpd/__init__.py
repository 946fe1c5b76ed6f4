"""The joint probability density (JPD) index."""

from jaxirt.fitting.jpd.calibration import fit_jpd
from jaxirt.fitting.jpd.results import JPDFit

__all__ = ["JPDFit", "fit_jpd"]
