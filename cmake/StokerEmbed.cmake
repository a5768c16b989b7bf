# Compiles text files into a target. Its sources can then include "<name>.inc", which is a list of {path, contents}.
function(stoker_embed target name root)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ ${root}/${path} contents)
    string(APPEND entries "{\"${path}\", R\"embedded(${contents})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/${path})
  endforeach()
  # By way of a copy, so that an unchanged list causes no rebuild.
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc)
  file(WRITE ${output}.new "${entries}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# Compiles the file that `built` makes into a target. Its sources can then include "<name>.inc", which is a list of bytes.
function(stoker_embed_target target name built)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.inc)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/list_bytes.cmake)
  add_custom_command(OUTPUT ${output} DEPENDS ${built} ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:${built}> -DOUTPUT=${output} -P ${script})
  target_sources(${target} PRIVATE ${output})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
