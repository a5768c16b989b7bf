# Highway 1.0.3 installs no CMake package of its own.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_library(HIGHWAY_LIBRARY hwy REQUIRED)

stoker_library(USES base LINKS ${HIGHWAY_LIBRARY})
target_include_directories(stoker_kernels SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_options(stoker_kernels PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/highway_targets.h)

# These checks keep every inlined vector in memory, and the inverse DCT then takes clang many minutes to compile.
if(CMAKE_CXX_FLAGS MATCHES "address,undefined")
  set_source_files_properties(jpeg_stages.cpp png_stages.cpp pillow/resample.cpp PROPERTIES COMPILE_OPTIONS
                              "-fno-sanitize=alignment,null,object-size,pointer-overflow,array-bounds;-fno-sanitize-address-use-after-scope")
endif()
