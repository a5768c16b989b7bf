add_library(slow_storage MODULE slow_storage.cpp)
stoker_configure_target(slow_storage)
target_link_libraries(slow_storage PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(slow_storage PROPERTIES CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
