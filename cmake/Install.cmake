# Three components: library, development and tools. An installed tree can be moved as a whole.
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/packaging)
set(compat_dir ${CMAKE_INSTALL_LIBDIR}/pgmcast/compat)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pgmcast)

# To leave room for changing a run path at installation, CMake pads it with empty entries, which mean
# the current folder. So these files are built with the one that they keep: only the folders of
# dependencies that lie off the linker's path. The programs hold their own copy of our library.
function(pgmcast_keep_run_path)
  set_target_properties(${ARGN} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()
pgmcast_keep_run_path(pgmcast pgmcast_compat)

install(TARGETS pgmcast EXPORT pgmcast-shared
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS pgmcast_static EXPORT pgmcast-static ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/pgm TYPE INCLUDE COMPONENT development)

# The stand-in for OpenPGM stays off the linker's and pkg-config's paths until it is asked for.
install(TARGETS pgmcast_compat LIBRARY DESTINATION ${compat_dir} COMPONENT library NAMELINK_SKIP)
file(MAKE_DIRECTORY ${generated})
foreach(name libpgm libpgm-5.3 libpgmcast-compat)
  file(CREATE_LINK ../../libpgmcast.a ${generated}/${name}.a SYMBOLIC)
  file(CREATE_LINK libpgm-5.3.so.0 ${generated}/${name}.so SYMBOLIC)
  install(FILES ${generated}/${name}.a ${generated}/${name}.so DESTINATION ${compat_dir}
          COMPONENT development)
endforeach()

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
  foreach(program pgmcat pgmdoctor pgmdump pgmlog pgmperf pgmrelay pgmsim pgmsync pgmtop)
    if(TARGET ${program})
      pgmcast_keep_run_path(${program})
      install(TARGETS ${program} RUNTIME COMPONENT tools)
    endif()
  endforeach()
  pgmcast_install_manual(1 tools)
  install(FILES packaging/pgmsync@.service DESTINATION lib/systemd/system COMPONENT tools)
  install(DIRECTORY packaging/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/pgmcast COMPONENT tools)
endif()
