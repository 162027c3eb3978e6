add_library(journal_support STATIC journals.c)
target_link_libraries(journal_support PUBLIC sim_support)
pgmcast_add_tests(journal journal_support)
target_compile_definitions(test_journal_format PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
