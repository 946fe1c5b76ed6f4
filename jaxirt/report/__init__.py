"""Reports: one HTML page each, which needs no other file and no network."""

from jaxirt.report.density import write_jpd_report
from jaxirt.report.scale import write_report

__all__ = ["write_jpd_report", "write_report"]
