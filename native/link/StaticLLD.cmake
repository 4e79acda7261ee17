# Links lld's ELF and WebAssembly linkers into the core. An LLVM that comes without their static
# libraries still builds, and then has no built-in linker.

set(LLFORGE_LLD_PREFIX "" CACHE PATH "Where lld is installed, if not beside LLVM")

# lld's own CMake package would bring in the shared LLVM, and insists on the linkers that we omit.
function(find_static_lld result)
  set(${result} "" PARENT_SCOPE)
  foreach(prefix IN LISTS LLVM_INSTALL_PREFIX LLFORGE_LLD_PREFIX)
    set(folder "${prefix}/lib${LLVM_LIBDIR_SUFFIX}")
    if(NOT EXISTS "${folder}/liblldELF.a" OR NOT EXISTS "${prefix}/include/lld/Common/Driver.h")
      continue()
    endif()
    if(EXISTS "${folder}/cmake/lld/LLDConfig.cmake")
      file(STRINGS "${folder}/cmake/lld/LLDConfig.cmake" version REGEX "^set\\(LLVM_VERSION ")
      if(version AND NOT version MATCHES " ${LLVM_VERSION_MAJOR}\\.${LLVM_VERSION_MINOR}\\.")
        continue()
      endif()
    endif()
    set(${result} "${prefix}" PARENT_SCOPE)
    return()
  endforeach()
endfunction()

function(link_lld_statically target)
  set(source native/link/lld.cpp)
  find_static_lld(prefix)
  if(NOT prefix)
    message(WARNING "LLVM ${LLVM_VERSION_MAJOR} has no static lld here (Debian: "
      "liblld-${LLVM_VERSION_MAJOR}-dev), so llforge will link only through a C compiler")
    set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS LLFORGE_HAS_LLD=0)
    return()
  endif()
  set_source_files_properties(${source} PROPERTIES
    COMPILE_DEFINITIONS LLFORGE_HAS_LLD=1 COMPILE_OPTIONS "-idirafter${prefix}/include")
  foreach(name ELF Wasm Common)
    target_link_libraries(${target} PRIVATE "${prefix}/lib${LLVM_LIBDIR_SUFFIX}/liblld${name}.a")
  endforeach()
  llvm_map_components_to_libnames(libraries DTLTO LTO Option)
  target_link_libraries(${target} PRIVATE ${libraries})
endfunction()
