find_package(ZLIB REQUIRED)
stoker_library(USES base LINKS ZLIB::ZLIB)
