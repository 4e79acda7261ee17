# cmake -DNM=... -DCORE=... -DOUTPUT=... -P StandIns.cmake
#
# Writes a definition for each of Python's symbols that the core refers to. A worker has no Python,
# and without them the system would not load the core there. No job may call one.

if(MACH_O)
  set(prefix _)
else()
  set(table -D)
endif()
execute_process(COMMAND "${NM}" ${table} -u "${CORE}" OUTPUT_VARIABLE listing
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[A-Za-z0-9_]+" words "${listing}")
list(FILTER words INCLUDE REGEX "^${prefix}_?Py")
list(TRANSFORM words REPLACE "^${prefix}(_?Py.*)" "STAND_IN(\\1)\n")
string(JOIN "" stand_ins ${words})
file(WRITE "${OUTPUT}" [[
#include <stdio.h>
#include <stdlib.h>

static void report(const char *name) {
  fprintf(stderr, "a job called %s, but a worker has no Python\n", name);
  abort();
}

#define STAND_IN(name) void name(void) { report(#name); }
]] "${stand_ins}")
