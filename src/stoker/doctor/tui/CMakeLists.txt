set(CURSES_NEED_NCURSES ON)
set(CURSES_NEED_WIDE ON)
find_package(Curses REQUIRED)
list(FILTER CURSES_LIBRARIES EXCLUDE REGEX "libform")
# Debian's shared libncursesw brings libtinfo with it, and its archive does not.
find_library(TERMINFO_LIBRARY NAMES tinfow tinfo)
if(TERMINFO_LIBRARY)
  list(APPEND CURSES_LIBRARIES ${TERMINFO_LIBRARY})
endif()

stoker_library(USES base diagnose report telemetry LINKS ${CURSES_LIBRARIES})
target_include_directories(stoker_tui SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
