# The compiler and libraries, for set-up without root. PyTorch is then installed into this environment with pip.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - gxx
  - sysroot_linux-64=2.28
  - cmake>=3.22
  - ninja
  - ccache
  - pkg-config
  - libjpeg-turbo
  - libpng
  - libwebp-base
  - zlib
  - libhwy>=1.0.3
  - xxhash
  - fmt
  - libutf8proc
  - cpp-httplib
  - cli11
  - nlohmann_json
  - rapidjson
  - ncurses
  - gtest
  - gmock
  - rapidcheck
