stoker_test()
target_compile_definitions(telemetry_test PRIVATE RECORDINGS="${CMAKE_CURRENT_SOURCE_DIR}/recordings")
