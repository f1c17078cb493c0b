"""Adds what an installed Ingot needs from the toolchain: its libraries, and their licences."""
