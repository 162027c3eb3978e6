include(${PROJECT_SOURCE_DIR}/cmake/Cxx.cmake)
if(NOT CMAKE_CXX_COMPILER)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(test_cpp test_cpp.cpp)
target_link_libraries(test_cpp PRIVATE pgmcast::pgmcast PkgConfig::CMOCKA Threads::Threads)
target_compile_options(test_cpp PRIVATE -O0) # quick to compile
add_test(NAME test_cpp COMMAND test_cpp)
set_tests_properties(test_cpp PROPERTIES LABELS cpp TIMEOUT 300)

if(NOT PGMCAST_SANITIZE)
  add_executable(cpp_cost cost.cpp idle_library.c)
  target_link_libraries(cpp_cost PRIVATE pgmcast::pgmcast)
  target_compile_options(cpp_cost PRIVATE -O2)
endif()
