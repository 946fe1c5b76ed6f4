"""Many fits at once: replications, simulation studies and the bootstrap."""

from jaxirt.fitting.studies.many import ManyFits, fit_many
from jaxirt.fitting.studies.running import bootstrap, study
from jaxirt.fitting.studies.summaries import Study

__all__ = ["ManyFits", "Study", "bootstrap", "fit_many", "study"]
