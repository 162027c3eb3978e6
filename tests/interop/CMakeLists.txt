# The peers are built against the system's OpenPGM and ZeroMQ, as any existing program is.
# LD_LIBRARY_PATH then decides which library they run on.
function(add_peer name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE ${ARGN} PkgConfig::GLIB)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

add_peer(interop_endpoint pgmcast::pgmcast)

find_path(INTEROP_OPENPGM_HEADERS pgm-5.3/pgm/pgm.h)
find_library(INTEROP_OPENPGM_LIBRARY pgm)
if(INTEROP_OPENPGM_HEADERS AND INTEROP_OPENPGM_LIBRARY)
  add_peer(interop_classic ${INTEROP_OPENPGM_LIBRARY})
  target_include_directories(interop_classic SYSTEM PRIVATE ${INTEROP_OPENPGM_HEADERS}/pgm-5.3)
endif()

find_path(INTEROP_ZMQ_HEADERS zmq.h)
find_library(INTEROP_ZMQ_LIBRARY zmq)
if(INTEROP_ZMQ_HEADERS AND INTEROP_ZMQ_LIBRARY)
  add_peer(interop_zmq ${INTEROP_ZMQ_LIBRARY})
endif()
