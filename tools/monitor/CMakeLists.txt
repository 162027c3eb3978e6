# What pgmtop and pgmdoctor share: reading other processes' statistics, and judging them.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tools_monitor STATIC ${sources})
target_include_directories(tools_monitor PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tools_monitor PUBLIC tools_common pgmcast_internal)
