add_executable(list_options list_options.c)
target_link_libraries(list_options PRIVATE pgmcast_internal)
set_target_properties(list_options PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_target(update-reference
                  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/render.py $<TARGET_FILE:list_options> VERBATIM)
add_custom_target(update-options-doc DEPENDS update-reference) # its name in release 1.0.0
