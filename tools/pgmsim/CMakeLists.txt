file(GLOB world_sources CONFIGURE_DEPENDS world/*.c)
add_library(pgmsim_world STATIC ${world_sources})
target_include_directories(pgmsim_world PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmsim_world PUBLIC pgmcast_internal PRIVATE pgmcast_ucontext)

file(GLOB scenario_sources CONFIGURE_DEPENDS scenario/*.c judge/*.c)
add_library(pgmsim_scenario STATIC ${scenario_sources})
target_link_libraries(pgmsim_scenario PUBLIC pgmsim_world)

add_executable(pgmsim main.c report.c report_meter.c sweep.c)
target_link_libraries(pgmsim PRIVATE pgmsim_scenario tools_common)
