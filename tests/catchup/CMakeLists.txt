if(NOT TARGET pgmsim)
  return()
endif()

add_library(catchup_parties STATIC parties.c)
target_link_libraries(catchup_parties PUBLIC sim_support)
pgmcast_add_tests(catchup catchup_parties)
target_compile_definitions(test_cursor PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")

add_executable(mortal mortal.c)
target_link_libraries(mortal PRIVATE pgmcast::pgmcast PkgConfig::GLIB)
set_target_properties(mortal PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

if(PGMCAST_SANITIZE)
  set_tests_properties(test_catch_up_gaps PROPERTIES ENVIRONMENT CATCH_UP_SEEDS=2)
endif()
