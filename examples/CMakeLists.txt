foreach(name basic_send basic_recv glib_recv idle_source exactly_once)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE pgmcast::pgmcast)
endforeach()
target_link_libraries(glib_recv PRIVATE PkgConfig::GLIB)
target_link_libraries(idle_source PRIVATE Threads::Threads)

include(${PROJECT_SOURCE_DIR}/cmake/Cxx.cmake)
if(NOT CMAKE_CXX_COMPILER)
  message(STATUS "No C++ compiler: the C++ examples are left out")
  return()
endif()
add_executable(cpp_ticker cpp_ticker.cpp)
target_link_libraries(cpp_ticker PRIVATE pgmcast::pgmcast)

# Only where the compiler looks by itself: a cross-compiler must not be led to the host's headers.
find_path(PGMCAST_ASIO_DIR asio/io_context.hpp PATHS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES}
          NO_DEFAULT_PATH)
if(PGMCAST_ASIO_DIR)
  add_executable(asio_bridge asio_bridge.cpp)
  target_link_libraries(asio_bridge PRIVATE pgmcast::pgmcast Threads::Threads)
else()
  message(STATUS "No Asio (libasio-dev): the asio_bridge example is left out")
endif()
