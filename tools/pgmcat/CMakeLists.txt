add_executable(pgmcat endpoint.c frame.c main.c output.c progress.c receive.c send.c)
target_link_libraries(pgmcat PRIVATE tools_common pgmcast_internal)
