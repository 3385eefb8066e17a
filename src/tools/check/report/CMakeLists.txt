# The command's half: from the findings that the program's processes send, to the reports.
find_package(nlohmann_json REQUIRED)
drywarp_layer(check_report
  USES support fatbin check_findings
  LIBRARIES nlohmann_json::nlohmann_json
  SOURCES compiler_warnings.cpp for_people.cpp for_programs.cpp host_lines.cpp selection.cpp)
drywarp_unite(drywarp_check_report)
target_compile_options(drywarp_check_report PRIVATE -O0)  # it takes far longer to optimise than to run
