"""Holds the manual, which is every Markdown file of the project, against the product."""
