find_package(hwy REQUIRED)

stoker_library(USES base LINKS hwy::hwy)
target_compile_options(stoker_kernels PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/highway_targets.h)
