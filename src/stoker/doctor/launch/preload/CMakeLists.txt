# Every program of a job loads this, under whatever glibc it has. So it is C, and is linked without the C library: its
# symbols then carry no version, and bind to those that the program brings.
add_library(stoker_preload MODULE environment.c exec.c programs.c)
stoker_configure_target(stoker_preload)
set_target_properties(stoker_preload PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_options(stoker_preload PRIVATE -s -nostdlib)
target_link_libraries(stoker_preload PRIVATE -Wl,--no-as-needed -l:libdl.so.2)
