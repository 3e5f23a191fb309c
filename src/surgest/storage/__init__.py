"""Writing, hashing and replacing surgest's own files, and reading those of users."""
