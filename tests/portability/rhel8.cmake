# Builds with the compiler, libc and libraries that tests/portability/rhel8-root puts in SYSTEM_ROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SYSTEM_ROOT)
set(CMAKE_C_COMPILER ${SYSTEM_ROOT}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${SYSTEM_ROOT}/bin/x86_64-conda-linux-gnu-g++)
set(ENV{PKG_CONFIG_LIBDIR} ${SYSTEM_ROOT}/lib/pkgconfig)

set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${SYSTEM_ROOT}/lib)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -Wl,--no-undefined)
