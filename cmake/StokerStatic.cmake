# Static linking. Each shared library costs the monitor resident memory, and is one more file that a release must carry.
#
# A target that is passed to stoker_link_statically() takes the archive of every library that has one. All other
# targets link the shared libraries, since a distribution's archives are not fit for a shared module.

set(STOKER_ARCHIVES_JPEG::JPEG jpeg)
set(STOKER_ARCHIVES_PNG::PNG png16 z)
set(STOKER_ARCHIVES_PkgConfig::WEBP webp)
set(STOKER_ARCHIVES_ZLIB::ZLIB z)

# Sets `result` to what should be linked for `library`, a target or a file: its archives, or itself, by who links it.
function(stoker_archives_or_shared library result)
  set(${result} ${library} PARENT_SCOPE)
  set(names ${STOKER_ARCHIVES_${library}})
  if(library MATCHES "/lib([^/]+)\\.so$")
    set(names ${CMAKE_MATCH_1})
  endif()
  set(archives "")
  foreach(name IN LISTS names)
    find_library(STOKER_ARCHIVE_${name} lib${name}.a)
    if(NOT STOKER_ARCHIVE_${name})
      return()
    endif()
    list(APPEND archives ${STOKER_ARCHIVE_${name}})
  endforeach()
  if(archives)
    set(static "$<BOOL:$<TARGET_PROPERTY:STOKER_STATIC>>")
    list(TRANSFORM archives REPLACE ".+" "$<${static}:\\0>")
    set(${result} ${archives} "$<$<NOT:${static}>:${library}>" PARENT_SCOPE)
  endif()
endfunction()

function(stoker_link_statically target)
  # The sanitizers intercept calls into the shared C++ library.
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    return()
  endif()
  set_target_properties(${target} PROPERTIES STOKER_STATIC ON)
  target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed,--exclude-libs=ALL,-O1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a
                  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  # A shared fmt brings the shared C++ library with it, and a program must not hold two.
  get_target_property(fmt_type fmt::fmt TYPE)
  if(IS_ABSOLUTE "${runtime}" AND fmt_type STREQUAL STATIC_LIBRARY)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()
