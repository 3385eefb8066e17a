# One unit for each side, so that the command links no virtual GPU and the program's process no reports.
set(common messages.cpp metrics.cpp selection.cpp)
set(count count/assembler.cpp count/kernel_map.cpp count/probes.cpp count/register_facts.cpp count/request.cpp
  count/tally.cpp)
set(model recorder.cpp model/caches.cpp model/latency.cpp model/stream_clock.cpp model/time_model.cpp
  model/timeline.cpp model/watched_grid.cpp)
set(report report/advice.cpp report/documents.cpp report/profile.cpp report/terminal.cpp report/words.cpp)

drywarp_layer(profile USES runtime LIBRARIES drywarp_pages SOURCES ${common} ${count} ${model} ${report})
drywarp_embed(drywarp_profile page_style report/page/page.css)
drywarp_embed(drywarp_profile page_body report/page/page.html)
drywarp_embed(drywarp_profile page_script report/page/drawing.js report/page/charts.js report/page/page.js)
target_compile_options(drywarp_profile PRIVATE -fno-strict-aliasing -ftree-vectorize)
drywarp_unite(drywarp_profile GROUPS common count model report)
