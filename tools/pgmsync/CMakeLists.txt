pgmcast_require(ZSTD libzstd>=1.4 libzstd-dev)

# It sees only the library's public headers.
file(GLOB logic CONFIGURE_DEPENDS logic/*.c)
add_library(pgmsync_logic STATIC ${logic})
target_include_directories(pgmsync_logic PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pgmsync_logic PUBLIC PkgConfig::GLIB PkgConfig::PGMCAST_CRYPTO PkgConfig::ZSTD)

file(GLOB sources CONFIGURE_DEPENDS *.c disk/*.c)
add_executable(pgmsync ${sources})
target_link_libraries(pgmsync PRIVATE pgmsync_logic tools_common pgmcast_archive)
