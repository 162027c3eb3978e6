# `cpack` in the build folder makes one tarball, and a Debian package for each component.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The pgmcast project")
set(CPACK_PACKAGE_VENDOR "The pgmcast project")
set(CPACK_PACKAGE_FILE_NAME pgmcast-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/" "_cache/" "/__pycache__/")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libpgmcast1)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/triggers)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION
    "The shared library, and in a private folder its stand-in for OpenPGM 5.3.")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libpgmcast-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS
    "libpgmcast1 (= ${PROJECT_VERSION}), libglib2.0-dev, libssl-dev")
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION
    "Headers, the static library, files for pkg-config and CMake, and the manual.")

set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME pgmcast-tools)
set(CPACK_DEBIAN_TOOLS_PACKAGE_SECTION net)
set(CPACK_DEBIAN_TOOLS_PACKAGE_DEPENDS "libpgmcast1 (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_TOOLS_DESCRIPTION "pgmcat, pgmdoctor, pgmdump, pgmlog, pgmperf, pgmrelay, pgmsim, pgmsync and pgmtop.")

include(CPack)
