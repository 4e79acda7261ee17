cmake_minimum_required(VERSION 3.26...4.0)
project(llforge LANGUAGES C CXX)

option(LLFORGE_WERROR "Treat warnings as errors" OFF)
option(LLFORGE_SANITIZE "Build with AddressSanitizer, UBSan and the assertions in LLVM's headers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_SKIP_RPATH ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS Development.SABIModule)
find_package(nanobind CONFIG REQUIRED)
include(native/StaticLLVM.cmake)
include(native/link/StaticLLD.cmake)

# Debian keeps part of pyconfig.h beside Python's headers, outside a foreign compiler's sysroot.
list(GET Python_INCLUDE_DIRS 0 python_headers)
add_compile_options("SHELL:-idirafter \"${python_headers}/..\"")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
if(LLFORGE_SANITIZE)
  set(keep_symbols NOSTRIP)
endif()
nanobind_add_module(_core STABLE_ABI NOMINSIZE ${keep_symbols}
                    NB_SUPPRESS_WARNINGS NB_DOMAIN llforge ${sources})
target_include_directories(_core PRIVATE native)
target_precompile_headers(_core PRIVATE native/binding/prelude.h)
target_compile_options(_core PRIVATE -O2 -Wall -Wextra -ffunction-sections -fdata-sections)
# A call from Python makes several into the interpreter and the C library.
target_compile_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:-fno-plt>)
# GCC sees uninitialised reads in the unions of LLVM's headers, once they are inlined.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
set_target_properties(_core PROPERTIES COMPILE_WARNING_AS_ERROR ${LLFORGE_WERROR})
link_lld_statically(_core)
link_llvm_statically(_core)
leave_out_rpath(_core)

# The worker is a small program that loads the core.
add_custom_command(OUTPUT stand_ins.c DEPENDS _core native/worker/StandIns.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DMACH_O=${APPLE}" "-DCORE=$<TARGET_FILE:_core>"
          -DOUTPUT=stand_ins.c -P "${CMAKE_CURRENT_SOURCE_DIR}/native/worker/StandIns.cmake")
add_executable(llforge-worker native/worker/launcher.c stand_ins.c)
target_link_libraries(llforge-worker PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(llforge-worker PROPERTIES ENABLE_EXPORTS ON POSITION_INDEPENDENT_CODE ON)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Before glibc 2.34, a library can start threads only if the program could.
  target_link_options(llforge-worker PRIVATE -pthread LINKER:--no-as-needed)
endif()

if(LLFORGE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(_core PRIVATE ${sanitizers} -O1 -g1 -UNDEBUG)
  target_link_options(_core PRIVATE ${sanitizers})
  target_link_options(llforge-worker PRIVATE ${sanitizers})
  # The C++ runtime must be there before ASan starts, for it to see exceptions being thrown.
  target_link_libraries(llforge-worker PRIVATE stdc++)
else()
  leave_out_rpath(llforge-worker)
endif()

install(TARGETS _core LIBRARY DESTINATION llforge)
# Not as a target, since stripping would take its exports on macOS.
install(PROGRAMS $<TARGET_FILE:llforge-worker> DESTINATION llforge)
