"""Ways to add up a table over the answers that each person gave."""
