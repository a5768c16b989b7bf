# Compiler settings, and the functions from which every folder's CMakeLists.txt is made.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Libraries from a conda prefix must still be found once the product is installed.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base folder lets the wheel's build tree and the tests' share objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(StokerStatic)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# Bit-exact pixels need every floating-point product rounded before it is added.
add_compile_options(-ffp-contract=off)

function(stoker_configure_target target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  # Only the loader gains from -O3. Elsewhere it costs time to compile, and resident memory.
  if(CMAKE_CURRENT_SOURCE_DIR MATCHES "/src/stoker/(doctor|cli|host)")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>)
  endif()
  if(STOKER_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Adds each folder under `root` that has a CMakeLists.txt.
function(stoker_add_folders root)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${root}/*/CMakeLists.txt
       ${CMAKE_CURRENT_SOURCE_DIR}/${root}/*/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Makes the current folder the library stoker::<folder>.
#   USES: the Stoker folders that it may include.  LINKS: outside libraries, private to it.
function(stoker_library)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(stoker_${folder} STATIC ${sources})
  add_library(stoker::${folder} ALIAS stoker_${folder})
  stoker_configure_target(stoker_${folder})
  list(TRANSFORM ARG_USES PREPEND stoker::)
  target_link_libraries(stoker_${folder} PUBLIC ${ARG_USES})
  foreach(library IN LISTS ARG_LINKS)
    stoker_archives_or_shared(${library} links)
    target_link_libraries(stoker_${folder} PRIVATE ${links})
  endforeach()
endfunction()

# Makes the current folder under tests/ the program <folder>_test, linked to the library of that name.
function(stoker_test)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${folder}_test ${sources})
  stoker_configure_target(${folder}_test)
  # Tests spend their time compiling, not running.
  target_compile_options(${folder}_test PRIVATE -O0)
  target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${folder}_test PRIVATE stoker::${folder} GTest::gmock_main ${ARG_LINKS})
  gtest_discover_tests(${folder}_test TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST
                       PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 120)
endfunction()
