# What the reports of check, profile and inspect share.
find_package(nlohmann_json REQUIRED)
drywarp_layer(pages USES support SOURCES page.cpp)
target_link_libraries(drywarp_pages PUBLIC nlohmann_json::nlohmann_json)
drywarp_embed(drywarp_pages common_style page.css)
