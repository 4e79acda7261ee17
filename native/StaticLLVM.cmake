# Links LLVM and all that it needs into one extension that exports none of it,
# so that the extension can share a process with any other LLVM.

list(PREPEND CMAKE_PREFIX_PATH "${LLFORGE_LLVM_PREFIX}")
set(ZLIB_USE_STATIC_LIBS ON)
set(CMAKE_DISABLE_FIND_PACKAGE_LibXml2 ON)
find_package(LLVM REQUIRED CONFIG)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "llforge needs LLVM 22, but ${LLVM_DIR} holds ${LLVM_PACKAGE_VERSION}")
endif()

get_target_property(support_needs LLVMSupport INTERFACE_LINK_LIBRARIES)
list(TRANSFORM support_needs REPLACE "zstd::libzstd_shared" "zstd::libzstd_static")
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_needs}")

# native/lto/extensions.cpp stands in for the plugins that were built into LLVM.
set_target_properties(LLVMExtensions PROPERTIES INTERFACE_LINK_LIBRARIES LLVMSupport)

function(link_llvm_statically target)
  llvm_map_components_to_libnames(libraries
    AllTargetsAsmParsers AllTargetsCodeGens AllTargetsDescs AllTargetsDisassemblers AllTargetsInfos
    AsmParser BitReader BitWriter Interpreter Linker LTO OrcDebugging OrcJIT OrcTargetProcess Passes)
  target_include_directories(${target} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${libraries} ${CMAKE_DL_LIBS})

  # Debuggers look for the two symbols of gdb's JIT interface by name, in each library.
  set(exported PyInit__core llforge_worker_main __jit_debug_descriptor __jit_debug_register_code)
  if(APPLE)
    list(TRANSFORM exported PREPEND "LINKER:-exported_symbol,_")
    target_link_options(${target} PRIVATE ${exported} LINKER:-dead_strip LINKER:-dead_strip_dylibs)
    return()
  endif()

  set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
  file(CONFIGURE OUTPUT "${exports}" CONTENT "{ global: ${exported}; local: *; };\n")
  # Helper routines come from the static libgcc, or they would demand a recent libgcc_s.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_link_libraries(${target} PRIVATE gcc)
  endif()
  target_link_options(${target} PRIVATE -static-libstdc++
    LINKER:-Bsymbolic LINKER:--gc-sections LINKER:--as-needed
    "LINKER:--version-script=${exports}")
endfunction()

# conda-forge's compiler adds an RPATH to its own prefix through its specs file.
function(leave_out_rpath target)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=specs
                  OUTPUT_VARIABLE specs_file OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(IS_ABSOLUTE "${specs_file}")
    file(READ "${specs_file}" specs)
    string(REGEX REPLACE "%{!static:-rpath [^}]*}" "" specs "${specs}")
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/no-rpath.specs" "${specs}")
    target_link_options(${target} PRIVATE "-specs=${CMAKE_CURRENT_BINARY_DIR}/no-rpath.specs")
  endif()
endfunction()
