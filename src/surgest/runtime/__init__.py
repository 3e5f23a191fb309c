"""The running program: its processes, its progress bars and its imports."""
