add_executable(top_soak top_soak.cpp)
stoker_configure_target(top_soak)
target_link_libraries(top_soak PRIVATE stoker::tui)
