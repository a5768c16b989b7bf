find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

stoker_library(USES base)
target_include_directories(stoker_exporter SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})

# cpp-httplib is one header. A distribution that has split it says how to link the rest.
if(EXISTS ${HTTPLIB_INCLUDE_DIR}/../lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig/cpp-httplib.pc)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
  target_link_libraries(stoker_exporter PRIVATE PkgConfig::HTTPLIB)
endif()
