include(StokerEmbed)

stoker_library(USES base host telemetry)

set(probe_folder ${PROJECT_SOURCE_DIR}/python/stoker/_probe)
file(GLOB probe_files CONFIGURE_DEPENDS RELATIVE ${probe_folder} ${probe_folder}/*.py)
stoker_embed(stoker_launch probe_files ${probe_folder} ${probe_files})

add_subdirectory(preload)
target_sources(stoker_launch PRIVATE preload/programs.c)
stoker_embed_target(stoker_launch preload_library stoker_preload)

if(SKBUILD)
  install(FILES stoker-probe.pth DESTINATION ${SKBUILD_PLATLIB_DIR})
endif()
