stoker_test()
target_compile_definitions(dataset_test PRIVATE STOKER_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
