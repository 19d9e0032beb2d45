"""`rljax.search`: tuning an agent by successive halving (Jamieson and Talwalkar, 2016)."""
