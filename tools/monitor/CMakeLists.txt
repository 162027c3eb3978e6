# What pgmtop and pgmdoctor share: reading other processes' statistics, and judging them.
add_library(tools_monitor STATIC fields.c finding.c reader.c scan.c symptoms.c watch.c)
target_include_directories(tools_monitor PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tools_monitor PUBLIC tools_common pgmcast_internal)
