add_library(pgmdoctor_checks STATIC counters.c device.c groups.c limits.c links.c patient.c probe.c
                                    probe_listen.c probe_send.c probe_verdict.c sockets.c)
target_include_directories(pgmdoctor_checks INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmdoctor_checks PUBLIC tools_monitor)

add_executable(pgmdoctor main.c)
target_link_libraries(pgmdoctor PRIVATE pgmdoctor_checks)
