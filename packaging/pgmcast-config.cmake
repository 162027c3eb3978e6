# find_package(pgmcast) gives pgmcast::pgmcast, the shared library.
# find_package(pgmcast COMPONENTS static) adds pgmcast::static, which needs GLib.
include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-shared.cmake)

if("static" IN_LIST pgmcast_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(PkgConfig)
  find_dependency(Threads)
  pkg_check_modules(PGMCAST_GLIB QUIET IMPORTED_TARGET glib-2.0)
  if(PGMCAST_GLIB_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-static.cmake)
  else()
    set(pgmcast_FOUND FALSE)
    set(pgmcast_NOT_FOUND_MESSAGE "pgmcast::static needs glib-2.0 from pkg-config")
  endif()
endif()
