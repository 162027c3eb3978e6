file(GLOB world_sources CONFIGURE_DEPENDS world/*.c)
add_library(pgmsim_world STATIC ${world_sources})
target_include_directories(pgmsim_world PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmsim_world PUBLIC pgmcast_internal)
