# Each program is built twice: as ours_NAME on our headers and library, and as debian_NAME on
# OpenPGM's. The tests run the second on both libraries.
pkg_check_modules(OPENPGM IMPORTED_TARGET openpgm-5.3)
add_custom_target(compat_programs)
add_dependencies(compat_programs pgmcast_compat)

function(add_compat_programs prefix library)
  add_library(${prefix}_classic OBJECT classic.c)
  target_link_libraries(${prefix}_classic PUBLIC ${library} Threads::Threads)
  foreach(name addresses calls crowd helpers lifecycle one_descriptor options peer)
    add_executable(${prefix}_${name} ${name}.c)
    target_link_libraries(${prefix}_${name} PRIVATE ${prefix}_classic)
    set_target_properties(${prefix}_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                       ${PROJECT_BINARY_DIR}/tests/bin/compat)
    add_dependencies(compat_programs ${prefix}_${name})
  endforeach()
endfunction()

add_compat_programs(ours pgmcast)
if(OPENPGM_FOUND)
  add_compat_programs(debian PkgConfig::OPENPGM)
endif()
