# The target abreast_python makes an importable package in this folder of the build tree.
if(DEFINED Python3_EXECUTABLE)
  set(Python_EXECUTABLE "${Python3_EXECUTABLE}")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package "${CMAKE_CURRENT_BINARY_DIR}/abreast")
file(MAKE_DIRECTORY "${package}")
file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/abreast" "abreast/*")
list(REMOVE_ITEM entries __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/abreast/${entry}" "${package}/${entry}" SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS "bindings/*.cpp")
if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
nanobind_add_module(_core ${abi} NB_SUPPRESS_WARNINGS NB_DOMAIN abreast ${sources})
target_link_libraries(_core PRIVATE abreast::abreast Python::NumPy)
target_compile_definitions(_core PRIVATE ABREAST_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN")

nanobind_sanitizer_preload_env(preload _core)
add_custom_command(OUTPUT "${package}/_core.pyi"
                   COMMAND "${CMAKE_COMMAND}" -E env ${preload} ASAN_OPTIONS=detect_leaks=0 "${Python_EXECUTABLE}" -B
                           "${CMAKE_CURRENT_SOURCE_DIR}/make_stubs.py" "${package}"
                   DEPENDS _core make_stubs.py stubs.pattern abreast/_keywords.py)
add_custom_target(abreast_python ALL DEPENDS "${package}/_core.pyi")

if(SKBUILD)
  install(TARGETS _core abreast LIBRARY DESTINATION abreast COMPONENT python)
  install(FILES "${package}/_core.pyi" DESTINATION abreast COMPONENT python)
  if(TARGET abreast_tool)
    add_dependencies(abreast_python abreast_tool)
  endif()
  if(ABREAST_NOTICES)
    install(DIRECTORY "${ABREAST_NOTICES}/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses" COMPONENT python)
  endif()
endif()

if(ABREAST_TESTS)
  set(pytest "${Python_EXECUTABLE}" -m pytest -q -p no:cacheprovider)
  set(tests "${CMAKE_CURRENT_SOURCE_DIR}/tests")
  file(GLOB pymc_tests "${tests}/pytensor_backend/test_pymc*.py")
  add_test(NAME python.package COMMAND ${pytest} "${tests}" "--ignore=${tests}/pytensor_backend")
  add_test(NAME python.pytensor COMMAND ${pytest} "${tests}/pytensor_backend" "--ignore-glob=${tests}/*/test_pymc*")
  add_test(NAME python.pymc COMMAND ${pytest} ${pymc_tests})
  add_test(NAME bench.cliffs COMMAND ${pytest} "${PROJECT_SOURCE_DIR}/tests/bench/cliffs_test.py")
  add_test(NAME python.machines COMMAND ${pytest} "${PROJECT_SOURCE_DIR}/tests/machines")
  set_tests_properties(python.machines PROPERTIES ENVIRONMENT
                       "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};ABREAST_TOOL=$<TARGET_FILE:abreast_tool>")
  # The tests share their loops and models with the package bench. They are the longest, so they start first.
  set_tests_properties(python.package python.pytensor python.pymc bench.cliffs
                       PROPERTIES COST 2 ENVIRONMENT "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}:${PROJECT_SOURCE_DIR}")
endif()
