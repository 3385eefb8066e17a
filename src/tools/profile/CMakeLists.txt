# One unit for each side, so that the command links no virtual GPU and the program's process no reports.
set(common messages.cpp metrics.cpp results.cpp selection.cpp)
set(count count/assembler.cpp count/grid_counts.cpp count/kernel_map.cpp count/pattern.cpp count/probes.cpp
  count/register_facts.cpp count/request.cpp count/spills.cpp count/tally.cpp)
set(model recorder.cpp host/host_clock.cpp model/caches.cpp model/multiprocessor.cpp model/ranges.cpp
  model/stream_clock.cpp model/time_model.cpp model/timeline.cpp model/watched_grid.cpp)
set(report report/advice.cpp report/baseline.cpp report/documents.cpp report/profile.cpp report/terminal.cpp
  report/words.cpp)

drywarp_layer(profile USES runtime LIBRARIES drywarp_pages SOURCES ${common} ${count} ${model} ${report})
drywarp_embed(drywarp_profile page_style report/page/page.css)
drywarp_embed(drywarp_profile page_body report/page/page.html)
drywarp_embed(drywarp_profile page_script report/page/drawing.js report/page/charts.js report/page/page.js)
target_compile_options(drywarp_profile PRIVATE -fno-strict-aliasing -ftree-vectorize
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic$<SEMICOLON>-fpeel-loops>)
drywarp_unite(drywarp_profile GROUPS common count model report)

add_library(drywarp_profiled MODULE host/clocks.cpp host/ranges.cpp)
drywarp_configure(drywarp_profiled)
target_link_libraries(drywarp_profiled PRIVATE ${CMAKE_DL_LIBS})
# Every process below the command loads it.
target_link_options(drywarp_profiled PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed)
