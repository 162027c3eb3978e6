file(GLOB sources CONFIGURE_DEPENDS */*.c)
set(dependencies PkgConfig::GLIB PkgConfig::ISAL Threads::Threads m)

add_library(pgmcast_objects OBJECT ${sources})
set_target_properties(pgmcast_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                 C_VISIBILITY_PRESET hidden)
target_include_directories(pgmcast_objects PRIVATE . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(pgmcast_objects PRIVATE ${dependencies})

function(pgmcast_add_library name kind)
  add_library(${name} ${kind} $<TARGET_OBJECTS:pgmcast_objects>)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${name} PRIVATE ${dependencies})
  set_target_properties(${name} PROPERTIES ${ARGN})
endfunction()

pgmcast_add_library(pgmcast SHARED VERSION ${PROJECT_VERSION} SOVERSION 1)
pgmcast_add_library(pgmcast_static STATIC OUTPUT_NAME pgmcast)
pgmcast_add_library(pgmcast_compat SHARED OUTPUT_NAME pgm-5.3 SOVERSION 0
                    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/compat)
add_library(pgmcast::pgmcast ALIAS pgmcast)

# For our own tools and tests, which also use the headers under src/.
add_library(pgmcast_internal INTERFACE)
target_include_directories(pgmcast_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmcast_internal INTERFACE pgmcast_static ${dependencies})
