# Each fuzz_NAME.c is a libFuzzer program, with seeds in seeds/NAME/ and words in NAME.dict if it
# has any. They need clang and ASan: `tests/build asan` makes them, and `tests/fuzz/run` runs one.
if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT PGMCAST_SANITIZE MATCHES address)
  return()
endif()

# The library again, since tracing coverage would slow every other test of this build.
get_target_property(library_sources pgmcast_objects SOURCES)
add_library(fuzz_library STATIC ${library_sources})
target_include_directories(fuzz_library PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_options(fuzz_library PUBLIC -fsanitize=fuzzer-no-link)
target_link_libraries(fuzz_library PUBLIC PkgConfig::GLIB PkgConfig::ISAL PkgConfig::PGMCAST_MNL
                                          PkgConfig::PGMCAST_CRYPTO Threads::Threads m)
if(TARGET pgmsim_world)
  target_sources(fuzz_library PRIVATE $<TARGET_OBJECTS:pgmsim_world>)
  target_include_directories(fuzz_library PUBLIC
                             $<TARGET_PROPERTY:pgmsim_world,INTERFACE_INCLUDE_DIRECTORIES>)
endif()

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
  get_filename_component(target ${source} NAME_WE)
  string(REGEX REPLACE "^fuzz_" "" name ${target})
  add_executable(${target} ${source})
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${target} PRIVATE fuzz_library)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} --brief)
  set_tests_properties(${target} PROPERTIES LABELS fuzz TIMEOUT 120
                                            ENVIRONMENT FUZZ_BUILD=${PROJECT_BINARY_DIR})
endforeach()

if(TARGET pgmsync_logic)
  target_sources(fuzz_sync PRIVATE $<TARGET_PROPERTY:pgmsync_logic,SOURCES>)
  target_include_directories(fuzz_sync PRIVATE ${PROJECT_SOURCE_DIR}/tools/pgmsync)
  target_link_libraries(fuzz_sync PRIVATE PkgConfig::ZSTD)
endif()
