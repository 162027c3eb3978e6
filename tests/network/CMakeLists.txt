add_executable(network_node node.c node_open.c node_report.c node_traffic.c)
target_link_libraries(network_node PRIVATE pgmcast::pgmcast PkgConfig::GLIB Threads::Threads)

add_library(network_faults MODULE faults.c)

set_target_properties(network_node network_faults PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
