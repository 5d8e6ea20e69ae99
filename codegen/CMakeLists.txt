set(folders kernel lower plan resident restructure)
if(ABREAST_CUDA)
  list(APPEND folders cuda)
endif()
if(ABREAST_LLVM)
  list(APPEND folders cpu standalone)
endif()
abreast_layer(codegen USES ir cost runtime FOLDERS ${folders})
set_source_files_properties(backend.cpp PROPERTIES COMPILE_DEFINITIONS
  "ABREAST_CUDA=$<BOOL:${ABREAST_CUDA}>;ABREAST_LLVM=$<BOOL:${ABREAST_LLVM}>")

if(ABREAST_LLVM)
  # LLVM's own CMake package accepts only an exact version, and needs those of its optional dependencies.
  find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-18 llvm-config REQUIRED)
  function(ask_llvm answer)
    execute_process(COMMAND "${LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(output UNIX_COMMAND "${output}")
    set(${answer} ${output} PARENT_SCOPE)
  endfunction()

  ask_llvm(llvm_version --version)
  if(llvm_version VERSION_LESS 18)
    message(FATAL_ERROR "Abreast needs LLVM 18 or later, but ${LLVM_CONFIG} is ${llvm_version}. "
      "Set LLVM_CONFIG to another llvm-config, or ABREAST_LLVM to OFF.")
  endif()

  ask_llvm(llvm_headers --includedir)
  if(ABREAST_STATIC_LLVM)
    ask_llvm(llvm_libraries --link-static --libfiles --system-libs orcjit native passes irreader object)
    # Hidden, so that it cannot clash with another LLVM in the process.
    target_link_options(abreast PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:--as-needed
                                        LINKER:--gc-sections)
  else()
    ask_llvm(llvm_libraries --link-shared --libfiles)
  endif()
  find_library(SLEEF_LIBRARY sleef REQUIRED)

  target_include_directories(abreast_codegen SYSTEM PRIVATE ${llvm_headers})
  target_link_libraries(abreast PRIVATE ${llvm_libraries} "${SLEEF_LIBRARY}" ${CMAKE_DL_LIBS})
endif()
