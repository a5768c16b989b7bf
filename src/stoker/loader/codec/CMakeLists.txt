find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp)

stoker_library(USES base kernels LINKS JPEG::JPEG PNG::PNG PkgConfig::WEBP)
