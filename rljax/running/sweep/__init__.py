"""Many runs at once: the grid, its compiled programs, and the host loop that drives them."""
