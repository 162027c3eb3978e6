# All but the links, so that the benchmark drives other libraries with the same code.
add_library(pgmperf_engine STATIC command.c echo.c histogram.c ledger.c message.c meter.c receive.c
                                  report.c send.c)
target_include_directories(pgmperf_engine PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pgmperf_engine PUBLIC tools_common)

add_executable(pgmperf main.c link_pgm.c link_udp.c)
target_link_libraries(pgmperf PRIVATE pgmperf_engine pgmcast_internal)
