# Writes to LIST the functions that a replacement, LIBRARY, really has. The missing ones are weak symbols.
execute_process(COMMAND "${NM}" --dynamic --defined-only "${LIBRARY}" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " T [A-Za-z0-9_]+" functions "${symbols}")
list(TRANSFORM functions REPLACE " T (.+)" "\\1\n")
list(SORT functions)
file(WRITE "${LIST}" ${functions} "")
