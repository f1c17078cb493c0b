"""Benchmarks of the release build. See README.md."""
