# The Go that builds the Collector.
channels:
  - conda-forge
dependencies:
  - go-nocgo=1.26.3
