# The test double of NVML, as three drivers that export different symbols: nvml_double/<driver>/libnvidia-ml.so.1.
find_package(NVML REQUIRED)

add_library(nvml_double_machine OBJECT machine.cpp)
stoker_configure_target(nvml_double_machine)
target_link_libraries(nvml_double_machine PUBLIC NVML::headers)

add_custom_target(nvml_double)
foreach(driver 470 535 590)
  add_library(nvml_double_${driver} SHARED exports.cpp)
  stoker_configure_target(nvml_double_${driver})
  target_compile_definitions(nvml_double_${driver} PRIVATE DRIVER_BRANCH=${driver})
  target_link_libraries(nvml_double_${driver} PRIVATE nvml_double_machine)
  # The real library is C, and brings no C++ runtime into a monitor's memory.
  stoker_link_statically(nvml_double_${driver})
  set_target_properties(nvml_double_${driver} PROPERTIES
                        OUTPUT_NAME nvidia-ml SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/nvml_double/${driver})
  add_dependencies(nvml_double nvml_double_${driver})
endforeach()
