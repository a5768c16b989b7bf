stoker_test()
add_dependencies(gpu_test nvml_double)
target_compile_definitions(gpu_test PRIVATE NVML_DOUBLES="${PROJECT_BINARY_DIR}/nvml_double")
