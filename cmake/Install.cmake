# Three components: library, development and tools. An installed tree can be moved as a whole.
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/packaging)
set(compat_dir ${CMAKE_INSTALL_LIBDIR}/pgmcast/compat)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pgmcast)

install(TARGETS pgmcast EXPORT pgmcast-shared
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS pgmcast_static EXPORT pgmcast-static ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pgm TYPE INCLUDE COMPONENT development)

# The stand-in for OpenPGM stays off the linker's and pkg-config's paths until it is asked for.
install(TARGETS pgmcast_compat
        LIBRARY DESTINATION ${compat_dir} COMPONENT library NAMELINK_COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/lib/compat/libpgm.so DESTINATION ${compat_dir}
        COMPONENT development)

function(pgmcast_install_pkg_config name library_dir)
  set(base ${CMAKE_INSTALL_PREFIX})
  get_filename_component(here ${library_dir}/pkgconfig ABSOLUTE BASE_DIR ${base})
  file(RELATIVE_PATH include_from_here ${here} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(packaging/${name}.in ${generated}/${name} @ONLY)
  install(FILES ${generated}/${name} DESTINATION ${library_dir}/pkgconfig COMPONENT development)
endfunction()
pgmcast_install_pkg_config(pgmcast.pc ${CMAKE_INSTALL_LIBDIR})
pgmcast_install_pkg_config(openpgm-5.3.pc ${compat_dir})

foreach(kind shared static)
  install(EXPORT pgmcast-${kind} NAMESPACE pgmcast:: DESTINATION ${cmake_dir} COMPONENT development)
endforeach()
write_basic_package_version_file(${generated}/pgmcast-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES packaging/pgmcast-config.cmake ${generated}/pgmcast-config-version.cmake
        DESTINATION ${cmake_dir} COMPONENT development)

function(pgmcast_install_manual section component)
  file(GLOB pages CONFIGURE_DEPENDS man/*.${section})
  install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()
pgmcast_install_manual(3 development)
pgmcast_install_manual(7 library)
install(FILES LICENSE TYPE DOC COMPONENT library)
install(DIRECTORY docs/ TYPE DOC COMPONENT development)

if(PGMCAST_TOOLS)
  file(RELATIVE_PATH library_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  foreach(program pgmcat pgmdoctor pgmdump pgmperf pgmsim pgmtop)
    if(TARGET ${program})
      set_target_properties(${program} PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_programs}")
      install(TARGETS ${program} RUNTIME COMPONENT tools)
    endif()
  endforeach()
  pgmcast_install_manual(1 tools)
endif()
