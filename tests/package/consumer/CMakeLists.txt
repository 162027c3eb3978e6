# A user's project, which takes pgmcast from an installed package or from git.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(PGMCAST_URL)
  include(FetchContent)
  FetchContent_Declare(pgmcast GIT_REPOSITORY ${PGMCAST_URL} GIT_TAG main)
  FetchContent_MakeAvailable(pgmcast)
else()
  find_package(pgmcast 1.0 REQUIRED COMPONENTS static)
endif()

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE pgmcast::pgmcast)
add_executable(hello_static hello.c)
target_link_libraries(hello_static PRIVATE pgmcast::static)
