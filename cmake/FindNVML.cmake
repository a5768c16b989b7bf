# Finds NVIDIA's nvml.h, and defines NVML::headers. The library itself is loaded at run time, never linked.
#
# The header comes from PyPI's nvidia-nvml-dev-cu12 in the build's Python, conda-forge's cuda-nvml-dev or a CUDA
# toolkit. Set NVML_INCLUDE_DIR to use another.

# pip's isolated build environments are temporary, so a folder found by an earlier build may be gone.
if(NVML_INCLUDE_DIR AND NOT EXISTS "${NVML_INCLUDE_DIR}/nvml.h")
  unset(NVML_INCLUDE_DIR CACHE)
endif()

if(NOT NVML_INCLUDE_DIR)
  find_package(Python QUIET COMPONENTS Interpreter)
  set(nvml_python_path "")
  if(Python_EXECUTABLE)
    # sys.path, unlike the interpreter's own site-packages, includes what pip's isolation adds.
    execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*filter(None, sys.path), sep=';', end='')"
                    OUTPUT_VARIABLE nvml_python_path ERROR_QUIET)
  endif()
  find_path(NVML_INCLUDE_DIR nvml.h
            HINTS ${nvml_python_path}
            PATH_SUFFIXES nvidia/nvml_dev/include nvidia/cu13/include
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

  cmake_path(GET Python_EXECUTABLE PARENT_PATH nvml_python_bin)
  find_path(NVML_INCLUDE_DIR nvml.h
            HINTS "${nvml_python_bin}/.." ${CMAKE_PREFIX_PATH} ENV CONDA_PREFIX ENV CUDA_HOME
            PATHS /usr/local/cuda
            PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include
            NO_CMAKE_FIND_ROOT_PATH)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(NVML
  REQUIRED_VARS NVML_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Install nvml.h with `pip install nvidia-nvml-dev-cu12`, or conda-forge's cuda-nvml-dev.")

if(NVML_FOUND AND NOT TARGET NVML::headers)
  add_library(NVML::headers INTERFACE IMPORTED)
  target_include_directories(NVML::headers INTERFACE "${NVML_INCLUDE_DIR}")
  # Without this, macros turn plain names into the newest versions, which older drivers lack.
  target_compile_definitions(NVML::headers INTERFACE NVML_NO_UNVERSIONED_FUNC_DEFS)
  # They also need the calls that newer headers deprecate.
  target_compile_options(NVML::headers INTERFACE -Wno-deprecated-declarations)
endif()
