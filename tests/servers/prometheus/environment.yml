# Another implementation of increases and quantiles, which tests compare with.
channels:
  - conda-forge
dependencies:
  - prometheus=2.34.0
