# Precompiled for each layer and each test program. The lint goes without them, and so finds a missing include.
set(common_headers algorithm array cmath functional map memory mutex optional span string unordered_map unordered_set
                   variant vector fmt/format.h)
list(TRANSFORM common_headers REPLACE ".+" "<\\0>")

# abreast_layer(<name> [USES <layer>...] [FOLDERS <subfolder>...])
#
# Builds the sources of the current folder and the named subfolders into the library, as the target abreast_<name>.
# A layer's include path holds a link to its own folder and those of the layers it uses, and nothing else, so an
# include in the wrong direction fails to build.
function(abreast_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;FOLDERS" ${ARGN})
  list(TRANSFORM LAYER_FOLDERS APPEND "/*.cpp")
  list(TRANSFORM LAYER_USES PREPEND "abreast_")
  file(GLOB sources CONFIGURE_DEPENDS "*.cpp" ${LAYER_FOLDERS})

  set(include_root "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${include_root}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/${name}" SYMBOLIC)

  add_library(abreast_${name} OBJECT ${sources})
  target_include_directories(abreast_${name} PUBLIC "${include_root}" "${PROJECT_SOURCE_DIR}/include")
  target_precompile_headers(abreast_${name} PRIVATE ${common_headers})
  target_link_libraries(abreast_${name} PUBLIC fmt::fmt ${LAYER_USES})
  target_link_libraries(abreast PRIVATE $<BUILD_INTERFACE:abreast_${name}>)
endfunction()
