cmake_minimum_required(VERSION 3.22)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(stoker VERSION ${version} LANGUAGES C CXX)

option(STOKER_BUILD_PYTHON "Build the Python extension module" OFF)
option(STOKER_BUILD_TESTS "Build the C++ tests and their doubles" OFF)
option(STOKER_BUILD_BENCHMARKS "Build the C++ benchmarks" OFF)
option(STOKER_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
if(STOKER_PORTABLE_ROOT)
  include(StokerPortable)
endif()
include(StokerTargets)

stoker_add_folders(src/stoker)

if(STOKER_BUILD_PYTHON)
  add_subdirectory(bindings)
endif()
if(STOKER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(STOKER_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
