# The catalogue of checks.
