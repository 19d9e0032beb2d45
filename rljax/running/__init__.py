"""Running agents: sweeps, clusters, the run folder, and loading it again."""
