# Names all that a build lacks at once, with the command that installs it on this system.

# Debian's name of a package, then Red Hat's and Alpine's.
set(PGMCAST_PACKAGE_NAMES
    gcc:gcc:gcc
    libc6-dev:glibc-devel:musl-dev
    libcmocka-dev:libcmocka-devel:cmocka-dev
    libglib2.0-dev:glib2-devel:glib-dev
    libisal-dev:isa-l-devel:isa-l-dev
    libjson-c-dev:json-c-devel:json-c-dev
    libmnl-dev:libmnl-devel:libmnl-dev
    libncurses-dev:ncurses-devel:ncurses-dev
    libpcap-dev:libpcap-devel:libpcap-dev
    libssl-dev:openssl-devel:openssl-dev
    libzstd-dev:libzstd-devel:zstd-dev
    pkg-config:pkgconf-pkg-config:pkgconf
    python3-dev:python3-devel:python3-dev
    zlib1g-dev:zlib-devel:zlib-dev)

function(pgmcast_note_missing what)
  set_property(GLOBAL APPEND PROPERTY PGMCAST_MISSING "${what}")
  set_property(GLOBAL APPEND PROPERTY PGMCAST_MISSING_PACKAGES ${ARGN})
endfunction()

# Any arguments are further advice.
function(pgmcast_stop_if_missing)
  get_property(missing GLOBAL PROPERTY PGMCAST_MISSING)
  get_property(packages GLOBAL PROPERTY PGMCAST_MISSING_PACKAGES)
  if(NOT missing)
    return()
  endif()
  set(command "sudo apt-get install")
  set(column 0)
  if(EXISTS /etc/redhat-release)
    set(command "sudo dnf install")
    set(column 1)
  elseif(EXISTS /etc/alpine-release)
    set(command "apk add")
    set(column 2)
  elseif(NOT EXISTS /etc/debian_version)
    set(command "# on Debian and Ubuntu:\n  ${command}")
  endif()
  foreach(package ${packages})
    foreach(row ${PGMCAST_PACKAGE_NAMES})
      string(REPLACE : ";" names ${row})
      list(GET names 0 debian_name)
      if(debian_name STREQUAL package)
        list(GET names ${column} package)
      endif()
    endforeach()
    string(APPEND command " ${package}")
  endforeach()
  list(JOIN missing ", " missing)
  message(FATAL_ERROR "pgmcast needs ${missing}. To install what is missing, run:\n"
                      "  ${command}\n" ${ARGN})
endfunction()

# Before project(), which would stop with less to go on.
function(pgmcast_require_compiler)
  if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CC})
    find_program(PGMCAST_ANY_COMPILER NAMES cc gcc clang PATHS ENV PATH)
    if(NOT PGMCAST_ANY_COMPILER)
      pgmcast_note_missing("a C compiler" gcc libc6-dev)
      pgmcast_stop_if_missing()
    endif()
  endif()
endfunction()
