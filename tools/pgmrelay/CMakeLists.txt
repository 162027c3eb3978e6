# The logic knows only a relay_host, so that the simulator can run it too.
add_library(pgmrelay_logic STATIC output.c output_life.c plan.c relay.c site.c stream.c)
target_include_directories(pgmrelay_logic PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmrelay_logic PUBLIC pgmcast_internal)

add_executable(pgmrelay main.c)
target_link_libraries(pgmrelay PRIVATE pgmrelay_logic tools_common)
