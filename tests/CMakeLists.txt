find_package(GTest REQUIRED)

# One program for each folder, so that a layer's tests build without those of the others. Those that compile many
# kernels run in shards, so that no core is left with one long test at the end.
function(add_test_program folder shards)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_executable(${folder}_tests ${sources} support/private_cache.cpp)
  target_include_directories(${folder}_tests PRIVATE "${PROJECT_SOURCE_DIR}")
  target_precompile_headers(${folder}_tests PRIVATE ${common_headers} <gmock/gmock.h>)
  target_link_libraries(${folder}_tests PRIVATE abreast::abreast fmt::fmt GTest::gtest_main GTest::gmock)
  if(shards EQUAL 1)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
    return()
  endif()
  math(EXPR last "${shards} - 1")
  foreach(shard RANGE ${last})
    add_test(NAME ${folder}.${shard} COMMAND ${folder}_tests)
    set_tests_properties(${folder}.${shard} PROPERTIES
                         COST 1 ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

add_test_program(ir 1)
add_test_program(passes 1)
add_test_program(runtime 1)
add_test_program(codegen 7)
add_test_program(frontend 13)
target_compile_definitions(ir_tests PRIVATE ABREAST_REFERENCE_VALUES="${CMAKE_CURRENT_SOURCE_DIR}/reference/values.txt")

find_package(PkgConfig REQUIRED)
pkg_check_modules(lapack REQUIRED IMPORTED_TARGET openblas lapacke)
target_link_libraries(frontend_tests PRIVATE PkgConfig::lapack)

add_subdirectory(fuzz)
# One test looks up its own source line.
set_source_files_properties(frontend/function_test.cpp PROPERTIES COMPILE_OPTIONS -g1 SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(parsers)
add_subdirectory(release)

# ./dev names an interpreter that has NumPy and pytest.
if(DEFINED Python3_EXECUTABLE)
  add_test(NAME tool COMMAND "${Python3_EXECUTABLE}" -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/tool")
  set_tests_properties(tool PROPERTIES ENVIRONMENT "ABREAST_TOOL=$<TARGET_FILE:abreast_tool>")
  add_subdirectory(docs)
endif()
