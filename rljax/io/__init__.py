"""Files, pictures and the terminal."""
