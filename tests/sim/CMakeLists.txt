if(NOT TARGET pgmsim)
  return()
endif()

add_library(sim_support STATIC support.c script.c)
target_include_directories(sim_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_support PUBLIC pgmsim_scenario PkgConfig::CMOCKA)
pgmcast_add_tests(sim sim_support)

foreach(name test_hostile_packets test_hostile_floods test_hostile_memory)
  target_sources(${name} PRIVATE heap.c)
  target_link_options(${name} PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
endforeach()

foreach(seed 1 201 401)
  add_test(NAME sim_random_${seed} COMMAND pgmsim --random 200 --seed ${seed})
  set_tests_properties(sim_random_${seed} PROPERTIES LABELS sim TIMEOUT 300)
endforeach()
