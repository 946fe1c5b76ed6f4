"""jaxirt beside its peers. Run `make bench`, or `python -m benchmarks [WORD ...]` for some rows."""
