include(StokerEmbed)
find_package(nlohmann_json REQUIRED)

stoker_library(USES base diagnose environment telemetry LINKS nlohmann_json::nlohmann_json)
stoker_embed(stoker_report page_assets ${CMAKE_CURRENT_SOURCE_DIR} page.css)
