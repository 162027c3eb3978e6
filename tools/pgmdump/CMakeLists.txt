pkg_check_modules(PCAP REQUIRED IMPORTED_TARGET GLOBAL libpcap)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pgmdump ${sources})
target_link_libraries(pgmdump PRIVATE tools_common pgmcast_internal PkgConfig::PCAP PkgConfig::ZLIB)
