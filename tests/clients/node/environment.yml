# The SDK needs a newer Node.js than many machines have.
channels:
  - conda-forge
dependencies:
  - nodejs=24.16.0
