if(TARGET pgmperf_engine)
  pgmcast_add_tests(unit pgmperf_engine)
endif()
