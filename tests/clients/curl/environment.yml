# The curl that runs the manual's commands, which need --json.
channels:
  - conda-forge
dependencies:
  - curl=8.23.0
