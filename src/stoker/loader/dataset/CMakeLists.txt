find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

stoker_library(USES base codec)
target_include_directories(stoker_dataset SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
# RapidJSON's empty stack compares a null pointer plus a size with its end, before it allocates.
set_source_files_properties(lists/list_json.cpp shards/label_fault.cpp PROPERTIES COMPILE_OPTIONS
                            -fno-sanitize=pointer-overflow)
