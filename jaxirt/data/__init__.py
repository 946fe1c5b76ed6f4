"""Tables of answers: reading, checking and coding them."""
