drywarp_layer(ptx USES support SOURCES
  declaration.cpp
  lexer.cpp
  parse_body.cpp
  parse_module.cpp
  scopes.cpp
  vocabulary.cpp)
