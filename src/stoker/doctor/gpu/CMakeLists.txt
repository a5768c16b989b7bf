find_package(NVML REQUIRED)
stoker_library(USES base LINKS NVML::headers ${CMAKE_DL_LIBS})
