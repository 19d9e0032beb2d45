"""Other libraries' environments, and users' own, as rljax's."""
