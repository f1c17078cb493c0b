# The shells, other than bash, whose completion is tested.
channels:
  - conda-forge
dependencies:
  - fish=4.6.0
  - zsh=5.9
