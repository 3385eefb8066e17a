find_package(nlohmann_json REQUIRED)

# The page's frame, with its style and script, is compiled in.
file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

drywarp_layer(inspect
  USES runtime
  LIBRARIES drywarp_loader_rules nlohmann_json::nlohmann_json
  SOURCES
    analysis.cpp as_json.cpp as_page.cpp as_text.cpp host_code.cpp input.cpp listings.cpp modules.cpp pipeline.cpp)
target_include_directories(drywarp_inspect PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
drywarp_unite(drywarp_inspect)
target_compile_options(drywarp_inspect PRIVATE -O0)  # it takes far longer to optimise than to run
