add_executable(pgmcat causes.c choice.c endpoint.c frame.c main.c outlet.c output.c
                      receive.c receive_lines.c roll.c send.c send_lines.c)
target_link_libraries(pgmcat PRIVATE tools_common pgmcast_internal)
