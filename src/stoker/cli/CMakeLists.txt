include(StokerEmbed)
find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stoker ${sources})
stoker_configure_target(stoker)
target_link_libraries(stoker PRIVATE stoker::exporter stoker::launch stoker::engine stoker::report stoker::tui
                                     CLI11::CLI11)
stoker_link_statically(stoker)
stoker_embed(stoker monitoring ${PROJECT_SOURCE_DIR}/monitoring alerts.yml grafana-dashboard.json)
stoker_embed(stoker pillow_script ${PROJECT_SOURCE_DIR}/python/stoker/_libraries/pillow verdicts.py)

# As a script, the program is on PATH once the wheel is installed, and starts without an interpreter.
if(SKBUILD)
  install(TARGETS stoker DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS stoker)
endif()
