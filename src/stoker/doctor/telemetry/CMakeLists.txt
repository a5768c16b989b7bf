find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

stoker_library(USES base host gpu binaries LINKS nlohmann_json::nlohmann_json ZLIB::ZLIB)
