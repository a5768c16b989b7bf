find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

stoker_library(LINKS ${UTF8PROC_LIBRARY})
target_link_libraries(stoker_base PUBLIC fmt::fmt Threads::Threads)
target_include_directories(stoker_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_VERSION="${PROJECT_VERSION}")
