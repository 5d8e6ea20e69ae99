abreast_layer(frontend USES ir cost passes runtime codegen
              FOLDERS complex dividing draws files function grad linalg ops reports special)

# libbacktrace turns return addresses into source lines. It comes with GCC, in a folder that other compilers do not search.
set(gcc_folders ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
find_library(ABREAST_BACKTRACE_LIBRARY backtrace HINTS ${gcc_folders} REQUIRED)
find_file(ABREAST_BACKTRACE_HEADER backtrace.h HINTS ${gcc_folders} PATH_SUFFIXES include REQUIRED)
target_link_libraries(abreast_frontend PRIVATE "${ABREAST_BACKTRACE_LIBRARY}")
set_source_files_properties(reports/source_line.cpp PROPERTIES
                            COMPILE_DEFINITIONS "ABREAST_BACKTRACE_HEADER=\"${ABREAST_BACKTRACE_HEADER}\"")
