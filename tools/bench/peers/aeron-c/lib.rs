//! Empty: the peer is aeron.c, which links the C library that the dependency builds.
