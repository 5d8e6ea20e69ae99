# Each release has a folder: its record, and a program written for its headers.
file(GLOB releases CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*/program.cpp")
list(TRANSFORM releases REPLACE "/program.cpp" "")
foreach(release IN LISTS releases)
  add_executable(release_${release} ${release}/program.cpp)
  target_link_libraries(release_${release} PRIVATE abreast::abreast)
  add_test(NAME release.${release} COMMAND release_${release} "${CMAKE_CURRENT_SOURCE_DIR}/${release}")
  set_tests_properties(release.${release} PROPERTIES ENVIRONMENT ABREAST_CACHE_SIZE=0)
endforeach()

if(ABREAST_PYTHON AND DEFINED Python3_EXECUTABLE)
  add_test(NAME release.python COMMAND "${Python3_EXECUTABLE}" -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(release.python PROPERTIES ENVIRONMENT
                       "ABREAST_TOOL=$<TARGET_FILE:abreast_tool>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()
