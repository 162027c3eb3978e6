add_executable(network_node node.c node_open.c node_report.c node_traffic.c)
target_link_libraries(network_node PRIVATE pgmcast::pgmcast PkgConfig::GLIB Threads::Threads)

add_executable(network_crowd crowd.c)
target_link_libraries(network_crowd PRIVATE pgmcast::pgmcast ${CMAKE_DL_LIBS})

add_executable(network_real_time real_time.c)
target_link_libraries(network_real_time PRIVATE pgmcast_internal)

add_library(network_faults MODULE faults.c)

set_target_properties(network_node network_crowd network_real_time network_faults PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
