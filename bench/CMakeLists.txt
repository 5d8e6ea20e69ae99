# The contenders that are written in C++. The driver, `python -m bench`, starts them.
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_library(bench_worker OBJECT contenders/worker.cpp)

add_executable(bench_abreast contenders/abreast_worker.cpp contenders/abreast_programs.cpp
                             contenders/abreast_applied.cpp contenders/abreast_long.cpp contenders/abreast_products.cpp
                             contenders/abreast_wide.cpp)
target_compile_definitions(bench_abreast PRIVATE ABREAST_VERSION="${PROJECT_VERSION}")
target_link_libraries(bench_abreast PRIVATE abreast::abreast bench_worker)

add_executable(bench_by_hand contenders/by_hand_cpu.cpp)
target_compile_options(bench_by_hand PRIVATE -O3 -march=native -ffp-contract=fast)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(bench_by_hand PRIVATE -mprefer-vector-width=512)
endif()
target_link_libraries(bench_by_hand PRIVATE bench_worker OpenMP::OpenMP_CXX)

add_executable(bench_host_data host_data.cpp)
target_link_libraries(bench_host_data PRIVATE abreast::abreast)

add_custom_target(benchmarks DEPENDS bench_abreast bench_by_hand bench_host_data)

if(ABREAST_LLVM)
  add_test(NAME bench.quick
           COMMAND Python3::Interpreter -m bench --quick --device cpu --contenders abreast,hand --programs
                   "${CMAKE_CURRENT_BINARY_DIR}"
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()

add_test(NAME bench.driver COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/tests/bench/driver_test.py")
set_tests_properties(bench.driver PROPERTIES ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}")
