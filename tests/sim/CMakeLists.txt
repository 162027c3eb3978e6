if(NOT TARGET pgmsim)
  return()
endif()

add_library(sim_support STATIC support.c)
target_include_directories(sim_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_support PUBLIC pgmsim_scenario PkgConfig::CMOCKA)
pgmcast_add_tests(sim sim_support)

foreach(seed 1 201 401)
  add_test(NAME sim_random_${seed} COMMAND pgmsim --random 200 --seed ${seed})
  set_tests_properties(sim_random_${seed} PROPERTIES LABELS sim TIMEOUT 300)
endforeach()
