# The benchmark's own programs. tools/bench/run builds them; nothing here is installed.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# The peers' drivers take our parser of numbers as source, because they must not link our library.
add_library(bench_peer STATIC peers/peer.c ${PROJECT_SOURCE_DIR}/src/config/values.c)
target_link_libraries(bench_peer PUBLIC pgmperf_engine)

function(add_peer name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE pgmperf_engine bench_peer ${ARGN})
endfunction()

add_peer(kernel_limit peers/kernel_limit.c)
add_peer(perf_unix peers/unix.c)

pkg_check_modules(BENCH_OPENPGM QUIET IMPORTED_TARGET openpgm-5.3)
if(BENCH_OPENPGM_FOUND)
  add_peer(perf_libpgm peers/libpgm.c PkgConfig::BENCH_OPENPGM)
endif()

pkg_check_modules(BENCH_ZEROMQ QUIET IMPORTED_TARGET libzmq)
if(BENCH_ZEROMQ_FOUND)
  add_peer(perf_zeromq peers/zeromq.c PkgConfig::BENCH_ZEROMQ)
endif()

# peers/aeron-c/build leaves Aeron's library and source here.
set(aeron ${PROJECT_BINARY_DIR}/bench/aeron-c)
if(EXISTS ${aeron}/libaeron_driver_static.a)
  add_peer(perf_aeron peers/aeron-c/aeron.c ${aeron}/libaeron_driver_static.a bsd uuid m
           Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(perf_aeron SYSTEM PRIVATE ${aeron}/source/aeron-client/src/main/c
                                                       ${aeron}/source/aeron-driver/src/main/c)
endif()

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/peers/perf_python.py
     ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/perf_python SYMBOLIC)

add_executable(microbench microbench.c)
target_link_libraries(microbench PRIVATE pgmcast_internal)

add_executable(journal_seek journal_seek.c)
target_link_libraries(journal_seek PRIVATE pgmcast_internal)

add_executable(perf_crowded crowded.c ../pgmperf/link_pgm.c)
target_link_libraries(perf_crowded PRIVATE pgmperf_engine pgmcast_internal)

add_custom_target(bench_programs)
add_dependencies(bench_programs journal_seek)
add_dependencies(bench_programs kernel_limit microbench perf_crowded pgmcat pgmcast_compat pgmperf
                 perf_unix pgmrelay pgmsim pgmsync pgmtop testbed-forwarder)
foreach(peer perf_aeron perf_libpgm perf_zeromq pgmcast_python)
  if(TARGET ${peer})
    add_dependencies(bench_programs ${peer})
  endif()
endforeach()
