# Runs PROGRAM with ARGUMENTS under DRYWARP, and fails unless it succeeds and prints what the file EXPECTED holds.
execute_process(COMMAND "${DRYWARP}" run "${PROGRAM}" ${ARGUMENTS} OUTPUT_FILE "${OUTPUT}" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND diff "${EXPECTED}" "${OUTPUT}" COMMAND_ERROR_IS_FATAL ANY)
