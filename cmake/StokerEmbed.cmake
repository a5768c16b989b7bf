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
