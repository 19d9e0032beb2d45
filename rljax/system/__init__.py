"""The operating system: files, RAM, signals and threads."""
