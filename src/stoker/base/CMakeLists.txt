find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

stoker_library()
target_link_libraries(stoker_base PUBLIC fmt::fmt Threads::Threads)
target_include_directories(stoker_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")
