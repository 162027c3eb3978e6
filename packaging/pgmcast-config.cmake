# find_package(pgmcast) gives pgmcast::pgmcast, the shared library.
# find_package(pgmcast COMPONENTS static) adds pgmcast::static, which needs GLib and libcrypto.
include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-shared.cmake)

if("static" IN_LIST pgmcast_FIND_COMPONENTS)
  include(CMakeFindDependencyMacro)
  find_dependency(PkgConfig)
  find_dependency(Threads)
  pkg_check_modules(PGMCAST_GLIB QUIET IMPORTED_TARGET glib-2.0)
  pkg_check_modules(PGMCAST_CRYPTO QUIET IMPORTED_TARGET libcrypto)
  if(PGMCAST_GLIB_FOUND AND PGMCAST_CRYPTO_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/pgmcast-static.cmake)
  else()
    set(pgmcast_FOUND FALSE)
    set(pgmcast_NOT_FOUND_MESSAGE "pgmcast::static needs glib-2.0 and libcrypto from pkg-config")
  endif()
endif()
