find_package(nlohmann_json REQUIRED)

# The page's style and scripts are compiled in.
set(page_folder "${CMAKE_CURRENT_SOURCE_DIR}/report/page")
foreach(part page.html page.css drawing.js charts.js page.js)
  file(READ "${page_folder}/${part}" ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${page_folder}/${part}")
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

# One unit for each side, so that the command links no virtual GPU and the program's process no reports.
set(common messages.cpp metrics.cpp selection.cpp)
set(count count/assembler.cpp count/kernel_map.cpp count/probes.cpp count/register_facts.cpp count/request.cpp
  count/tally.cpp)
set(model recorder.cpp model/caches.cpp model/latency.cpp model/stream_clock.cpp model/time_model.cpp
  model/timeline.cpp model/watched_grid.cpp)
set(report report/advice.cpp report/documents.cpp report/profile.cpp report/terminal.cpp report/words.cpp)

drywarp_layer(profile USES runtime LIBRARIES nlohmann_json::nlohmann_json SOURCES ${common} ${count} ${model} ${report})
target_include_directories(drywarp_profile PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(drywarp_profile PRIVATE -fno-strict-aliasing -ftree-vectorize)
drywarp_unite(drywarp_profile GROUPS common count model report)
