add_library(tools_common STATIC mismatch.c options.c privileges.c progress.c signals.c socket.c
                                text.c time.c tool_json.c
                                lines.c tool_endpoint.c)
target_include_directories(tools_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tools_common PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tools_common PUBLIC PkgConfig::GLIB m PRIVATE PkgConfig::JSON_C)
