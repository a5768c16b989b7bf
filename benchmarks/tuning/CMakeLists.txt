add_library(late_open MODULE late_open.cpp)
stoker_configure_target(late_open)
target_link_libraries(late_open PRIVATE ${CMAKE_DL_LIBS})
