# Builds with Debian's musl-gcc, and what tests/portability/musl-root puts in SYSTEM_ROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${CMAKE_HOST_SYSTEM_PROCESSOR})
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SYSTEM_ROOT)
set(CMAKE_C_COMPILER musl-gcc)
set(CMAKE_CXX_COMPILER NOTFOUND)
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${SYSTEM_ROOT}/include)
set(ENV{PKG_CONFIG_LIBDIR} ${SYSTEM_ROOT}/lib/pkgconfig)

# The libraries want things of glibc. Our own objects may want nothing that musl lacks.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--allow-shlib-undefined)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -Wl,--no-undefined)
