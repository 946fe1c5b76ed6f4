"""Refusing, before it starts, a check that would exhaust the memory."""

MAX_BYTES = 2e9


def require_room(wanted: str, n_numbers: float) -> None:
    """Refuse work that would hold more than so many doubles at once."""
    if 8 * n_numbers > MAX_BYTES:
        raise ValueError(
            f"{wanted} would need about {8e-9 * n_numbers:,.1f} GB, and the limit is "
            f"{MAX_BYTES / 1e9:g} GB. Check fewer items at a time."
        )
