drywarp_layer(inspect
  USES runtime
  LIBRARIES drywarp_loader_rules drywarp_pages
  SOURCES
    analysis.cpp as_json.cpp as_page.cpp as_text.cpp host_code.cpp input.cpp listings.cpp modules.cpp pipeline.cpp)
drywarp_embed(drywarp_inspect page_style page.css)
drywarp_embed(drywarp_inspect page_script page.js)
drywarp_unite(drywarp_inspect)
target_compile_options(drywarp_inspect PRIVATE -O0)  # it takes far longer to optimise than to run
