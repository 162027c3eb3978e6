# The targets carry our name, so that they cannot clash with those of a project that includes us.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

function(pgmcast_require prefix module package)
  pkg_check_modules(${prefix} IMPORTED_TARGET GLOBAL ${module})
  if(NOT ${prefix}_FOUND)
    message(FATAL_ERROR "pgmcast needs ${module} (on Debian and Ubuntu: ${package}). " ${ARGN})
  endif()
endfunction()

# RHEL 8's GLib is the oldest supported. With any later one, using what it lacks draws a warning.
add_compile_definitions(GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56
                        GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
pgmcast_require(PGMCAST_GLIB glib-2.0>=2.56 libglib2.0-dev)
pgmcast_require(PGMCAST_ISAL libisal libisal-dev)
pgmcast_require(PGMCAST_MNL libmnl libmnl-dev)
pgmcast_require(PGMCAST_CRYPTO libcrypto>=1.1.1 libssl-dev)
if(PGMCAST_TOOLS OR PGMCAST_TESTS)
  pgmcast_require(GLIB glib-2.0>=2.56 libglib2.0-dev)
  pgmcast_require(ISAL libisal libisal-dev)
endif()
if(PGMCAST_TOOLS)
  pgmcast_require(JSON_C json-c>=0.13 libjson-c-dev)

  # The simulator runs its nodes as coroutines, which musl leaves to another library.
  include(CheckFunctionExists)
  check_function_exists(makecontext PGMCAST_LIBC_HAS_UCONTEXT)
  add_library(pgmcast_ucontext INTERFACE)
  if(NOT PGMCAST_LIBC_HAS_UCONTEXT)
    pgmcast_require(UCONTEXT libucontext libucontext-dev)
    target_link_libraries(pgmcast_ucontext INTERFACE PkgConfig::UCONTEXT)
  endif()
endif()
if(PGMCAST_TESTS)
  pgmcast_require(CMOCKA cmocka libcmocka-dev "To leave the tests out, add -DPGMCAST_TESTS=OFF.")
endif()
