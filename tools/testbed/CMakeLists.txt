add_executable(testbed-forwarder forwarder.c router.c)
target_link_libraries(testbed-forwarder PRIVATE PkgConfig::GLIB)
set_target_properties(testbed-forwarder PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                   ${PROJECT_BINARY_DIR}/tests/bin)
