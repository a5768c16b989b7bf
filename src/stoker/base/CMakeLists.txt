stoker_library()
target_link_libraries(stoker_base PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(stoker_base PRIVATE STOKER_VERSION="${PROJECT_VERSION}")
