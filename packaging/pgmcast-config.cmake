# find_package(pgmcast) gives pgmcast::pgmcast, the shared library.
# find_package(pgmcast COMPONENTS static) adds pgmcast::static, which needs GLib, ISA-L and libmnl.
include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-shared.cmake)

if("static" IN_LIST pgmcast_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(PkgConfig)
  find_dependency(Threads)
  pkg_check_modules(PGMCAST_GLIB QUIET IMPORTED_TARGET glib-2.0)
  pkg_check_modules(PGMCAST_ISAL QUIET IMPORTED_TARGET libisal)
  pkg_check_modules(PGMCAST_MNL QUIET IMPORTED_TARGET libmnl)
  if(PGMCAST_GLIB_FOUND AND PGMCAST_ISAL_FOUND AND PGMCAST_MNL_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-static.cmake)
  else()
    set(pgmcast_FOUND FALSE)
    set(pgmcast_NOT_FOUND_MESSAGE "pgmcast::static needs glib-2.0, libisal and libmnl from pkg-config")
  endif()
endif()
