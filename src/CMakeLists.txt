file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(dependencies PkgConfig::PGMCAST_GLIB PkgConfig::PGMCAST_ISAL PkgConfig::PGMCAST_MNL
                 Threads::Threads m)

add_library(pgmcast_objects OBJECT ${sources})
set_target_properties(pgmcast_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 C_VISIBILITY_PRESET hidden)
target_include_directories(pgmcast_objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(pgmcast_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(pgmcast_objects PRIVATE ${dependencies})

function(pgmcast_add_library name kind)
  add_library(${name} ${kind} $<TARGET_OBJECTS:pgmcast_objects>)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${dependencies})
  set_target_properties(${name} PROPERTIES ${ARGN})
  if(kind STREQUAL SHARED)
    # Our own calls must reach us even if OpenPGM is loaded too, and our threads and fork handlers
    # must outlive a dlclose().
    target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete)
  endif()
endfunction()

pgmcast_add_library(pgmcast SHARED VERSION ${PROJECT_VERSION} SOVERSION 1)
pgmcast_add_library(pgmcast_static STATIC OUTPUT_NAME pgmcast EXPORT_NAME static)
pgmcast_add_library(pgmcast_compat SHARED OUTPUT_NAME pgm-5.3 SOVERSION 0
                    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
add_library(pgmcast::pgmcast ALIAS pgmcast)
add_library(pgmcast::static ALIAS pgmcast_static)

# Programs written for OpenPGM link with -lpgm.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
file(CREATE_LINK libpgm-5.3.so.0 ${PROJECT_BINARY_DIR}/lib/compat/libpgm.so SYMBOLIC)

# For our own tools and tests, which also use the headers under src/.
add_library(pgmcast_internal INTERFACE)
target_include_directories(pgmcast_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmcast_internal INTERFACE pgmcast_static ${dependencies})
