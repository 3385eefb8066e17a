# The command's half: from the findings that the program's processes send, to the reports.
drywarp_layer(check_report
  USES support pages check_findings
  LIBRARIES LLVMSymbolize
  SOURCES compiler_warnings.cpp for_people.cpp for_programs.cpp host_lines.cpp selection.cpp)
drywarp_use_llvm(drywarp_check_report)
drywarp_unite(drywarp_check_report)
target_compile_options(drywarp_check_report PRIVATE -O0)  # it takes far longer to optimise than to run
