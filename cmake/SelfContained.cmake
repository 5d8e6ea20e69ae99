# A library for a wheel. LLVM is inside it, and OpenBLAS is the build that its makers publish for SciPy, which is newer
# than a distribution's and has a prefix on every name, so that no other BLAS in the process can stand in for it.
set(ABREAST_STATIC_LLVM ON)
target_sources(abreast PRIVATE "${CMAKE_CURRENT_LIST_DIR}/arc4random.c")

# abreast_use_scipy_openblas(<target> <source>...)
function(abreast_use_scipy_openblas target)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import scipy_openblas32 as s; print(s.get_lib_dir(), end='')"
                  OUTPUT_VARIABLE folder COMMAND_ERROR_IS_FATAL ANY)
  target_link_libraries(${target} PRIVATE "${folder}/libscipy_openblas.so")
  foreach(source IN LISTS ARGN)
    file(READ "${source}" text)
    string(REGEX MATCHALL "(cblas|LAPACKE|openblas)_[a-z0-9_]+" names "${text}")
    list(REMOVE_DUPLICATES names)
    list(TRANSFORM names REPLACE ".+" "\\0=scipy_\\0")
    set_source_files_properties("${source}" PROPERTIES COMPILE_DEFINITIONS "${names}"
                                                       INCLUDE_DIRECTORIES "${folder}/../include")
  endforeach()
endfunction()
