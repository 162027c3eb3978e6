add_executable(pgmlog bookmarks.c cat.c inspect.c main.c play.c record.c walk.c words.c)
target_link_libraries(pgmlog PRIVATE tools_common pgmcast_internal)
