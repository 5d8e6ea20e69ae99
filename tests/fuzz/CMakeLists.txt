find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS "*.cpp")
add_executable(abreast_fuzz ${sources})
target_include_directories(abreast_fuzz PRIVATE "${PROJECT_SOURCE_DIR}")
target_precompile_headers(abreast_fuzz PRIVATE ${common_headers})
target_link_libraries(abreast_fuzz PRIVATE abreast::abreast fmt::fmt CLI11::CLI11)

add_test(NAME fuzz_passes COMMAND abreast_fuzz --device passes --count 500)
add_test(NAME fuzz_gradients COMMAND abreast_fuzz --device passes --grad --count 100)
if(ABREAST_LLVM)
  add_test(NAME fuzz_cpu COMMAND abreast_fuzz --device cpu --count 60 --compile-seconds 0)
  add_test(NAME fuzz_long_loops COMMAND abreast_fuzz --device cpu --long-loops --count 20 --compile-seconds 0)
endif()
