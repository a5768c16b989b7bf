find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

stoker_add_folders(.)
