find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# STABLE_ABI takes effect only where the build asks for it, as scripts/wheel does.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
stoker_configure_target(_core)
target_link_libraries(_core PRIVATE stoker::engine)
install(TARGETS _core LIBRARY DESTINATION stoker/_engine)

# The wheel ships the stub. Any other build puts it beside the Python sources, for mypy.
if(SKBUILD)
  set(stub ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi)
  install(FILES ${stub} DESTINATION stoker/_engine)
else()
  set(stub ${PROJECT_SOURCE_DIR}/python/stoker/_engine/_core.pyi)
endif()
nanobind_add_stub(_core_stub MODULE _core OUTPUT ${stub} PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)
