# Everything needed to build, lint and test Ingot. `./run` installs it outside the checkout.
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64=14.4.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  # Libraries
  - libduckdb=1.5.1
  - libarrow=25.0.0
  - libparquet=25.0.0
  - simdjson=4.6.11
  - libsqlite=3.54.1
  - libpq=18.6
  - aws-sdk-cpp=1.11.833
  - mimalloc=3.2.7
  - zlib=1.3.2
  - zstd=1.5.7
  - xxhash=0.8.3
  - re2=2025.11.05
  - libutf8proc=2.11.3
  - libiconv=1.18
  - nlohmann_json=3.12.0
  - cli11=2.7.2
  - tomlplusplus=3.3.0
  - libedit=3.1.20260512
  - cpp-httplib=0.43.2
  - libabseil=20260526.0
  - libgrpc=1.82.1
  - libprotobuf=7.35.1
  - libopentelemetry-cpp=1.27.0
  - openssl=3.6.5
  - prometheus-cpp=1.3.0
  # Tests and benchmarks
  - gtest=1.18.0
  - python=3.12.15
  - pip=26.2.1
  - pytest=9.1.1
  - pyarrow-core=25.0.0
  - libarrow-dataset=25.0.0
  # Lint and sanitizers
  - clang-tools=22.1.0
  - clang-22=22.1.0
  - compiler-rt22=22.1.0
  - llvm-tools-22=22.1.0
  - ruff=0.16.9
  - mypy=1.20.0
  - shellcheck=0.11.0
