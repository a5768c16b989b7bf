# The build that scripts/wheel makes, for any machine with glibc 2.17 or later. The compiler brings that glibc's headers,
# and STOKER_PORTABLE_ROOT is a folder of unpacked Debian packages, of which only the headers and archives are used.

set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
set(CMAKE_SKIP_RPATH ON)
list(PREPEND CMAKE_PREFIX_PATH ${STOKER_PORTABLE_ROOT}/usr)
set(PKG_CONFIG_ARGN --dont-define-prefix)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${STOKER_PORTABLE_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${STOKER_PORTABLE_ROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig)
include_directories(SYSTEM ${STOKER_PORTABLE_ROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong)

# scripts/test-aarch64 takes only the libraries this way.
if(NOT SKBUILD)
  return()
endif()

# What that glibc's headers lack. Each of these stands in front of the header of the same name.
file(COPY ${CMAKE_CURRENT_LIST_DIR}/portable/include/
     DESTINATION ${STOKER_PORTABLE_ROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
add_library(stoker_old_glibc OBJECT ${CMAKE_CURRENT_LIST_DIR}/portable/old_glibc.c)
set_target_properties(stoker_old_glibc PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_options(stoker_old_glibc INTERFACE LINKER:--wrap=stat,--wrap=stderr,-z,relro,-z,now)

function(stoker_finish_portable_build)
  target_link_libraries(stoker PRIVATE stoker_old_glibc)
  target_link_libraries(_core PRIVATE stoker_old_glibc)
  # One exported name, so that no libjpeg, libpng or libstdc++ in the same process meets ours. The unwinder stays
  # shared: glibc ends a thread with that one, and a second copy aborts on its frames.
  target_link_options(_core PRIVATE -static-libstdc++ LINKER:--as-needed
                      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/portable/module.map)
  install(DIRECTORY ${STOKER_PORTABLE_LICENSES}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled)
endfunction()
cmake_language(DEFER CALL stoker_finish_portable_build)
