pgmcast_require(PCAP libpcap libpcap-dev)
pgmcast_require(ZLIB zlib zlib1g-dev)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pgmdump ${sources})
target_link_libraries(pgmdump PRIVATE tools_common pgmcast_internal PkgConfig::PCAP PkgConfig::ZLIB)
