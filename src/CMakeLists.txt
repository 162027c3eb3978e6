file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(archived_dependencies PkgConfig::PGMCAST_GLIB PkgConfig::PGMCAST_CRYPTO Threads::Threads m)
set(dependencies PkgConfig::PGMCAST_ISAL PkgConfig::PGMCAST_MNL ${archived_dependencies})

function(pgmcast_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${name} PRIVATE ${dependencies})
endfunction()

function(pgmcast_add_shared_library name)
  add_library(${name} SHARED $<TARGET_OBJECTS:pgmcast_objects>)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${dependencies})
  set_target_properties(${name} PROPERTIES ${ARGN})
  # Our own calls must reach us even if OpenPGM is loaded too, and our threads and fork handlers
  # must outlive a dlclose().
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete)
endfunction()

pgmcast_add_objects(pgmcast_objects ${sources})
pgmcast_add_shared_library(pgmcast VERSION ${PROJECT_VERSION} SOVERSION 1)
pgmcast_add_shared_library(pgmcast_compat OUTPUT_NAME pgm-5.3 SOVERSION 0
                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
add_library(pgmcast::pgmcast ALIAS pgmcast)

# Programs written for OpenPGM link with -lpgm.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
file(CREATE_LINK libpgm-5.3.so.0 ${PROJECT_BINARY_DIR}/lib/compat/libpgm.so SYMBOLIC)

# In the static library, the callers of ISA-L and libmnl are compiled again, to call the substitutes
# that packaging/static/names.h explains.
set(static_dir ${PROJECT_SOURCE_DIR}/packaging/static)
set(callers "")
set(other_objects $<TARGET_OBJECTS:pgmcast_objects>)
foreach(source ${sources})
  file(STRINGS ${source} includes REGEX "^#include <(isa-l|libmnl)/")
  if(includes)
    file(RELATIVE_PATH source ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    list(APPEND callers ${source})
    set(other_objects "$<FILTER:${other_objects},EXCLUDE,/${source}[.]o$>")
  endif()
endforeach()
pgmcast_add_objects(pgmcast_callers ${callers})
pgmcast_add_objects(pgmcast_substitutes ${static_dir}/isal.c ${static_dir}/isal_crc.c
                    ${static_dir}/mnl.c)
foreach(objects pgmcast_callers pgmcast_substitutes)
  target_compile_options(${objects} PRIVATE -include ${static_dir}/names.h)
endforeach()

add_library(pgmcast_static STATIC ${other_objects} $<TARGET_OBJECTS:pgmcast_callers>
                                  $<TARGET_OBJECTS:pgmcast_substitutes>)
set_target_properties(pgmcast_static PROPERTIES OUTPUT_NAME pgmcast EXPORT_NAME static)
target_include_directories(pgmcast_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(pgmcast_static PRIVATE ${archived_dependencies})
add_library(pgmcast::static ALIAS pgmcast_static)

# For our own tools and tests, which also use the headers under src/.
add_library(pgmcast_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:pgmcast_objects>)
target_link_libraries(pgmcast_archive PUBLIC ${dependencies})
add_library(pgmcast_internal INTERFACE)
target_include_directories(pgmcast_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}
                                                      ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pgmcast_internal INTERFACE pgmcast_archive)
