if(NOT PGMCAST_TOOLS)
  return()
endif()
pgmcast_add_tests(ops pgmdoctor_checks)

foreach(name exhibit stream)
  add_executable(ops_${name} ${name}.c)
  target_link_libraries(ops_${name} PRIVATE pgmcast_internal)
  set_target_properties(ops_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                               ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
