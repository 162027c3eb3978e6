# The Python package, which holds its own copy of the library. pip installs it through
# pyproject.toml; in a build of your own, PYTHONPATH=build/python finds it.

# Makes a table, under the enumeration's own name, in which PGM_EVENT_LINK_UP is "link-up".
set(tables "")
function(pgmcast_name_constants header enumeration prefix)
  set(header ${PROJECT_SOURCE_DIR}/include/pgm/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX REPLACE "/\\*([^*]|\\*[^/])*\\*/" "" text "${text}")
  string(REGEX MATCH "enum ${enumeration} {[^}]*" text "${text}")
  string(REGEX MATCHALL "${prefix}[A-Z0-9_]+" constants "${text}")
  string(APPEND tables "static const named ${enumeration}[] = {\n")
  foreach(constant ${constants})
    string(REPLACE ${prefix} "" name ${constant})
    string(REPLACE _ - name ${name})
    string(TOLOWER ${name} name)
    string(APPEND tables "    { \"${name}\", ${constant} },\n")
  endforeach()
  set(tables "${tables}    { 0 },\n};\n" PARENT_SCOPE)
endfunction()
pgmcast_name_constants(event.h pgm_event_type PGM_EVENT_)
pgmcast_name_constants(stats.h pgm_source_state PGM_SOURCE_)
pgmcast_name_constants(stats.h pgm_receiver_flag PGM_RECEIVER_)
file(CONFIGURE OUTPUT enumerations.h CONTENT "${tables}" @ONLY)

set(package ${PROJECT_BINARY_DIR}/python/pgmcast)
file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(pgmcast_python MODULE ${sources})
set_target_properties(pgmcast_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON
                      BUILD_WITH_INSTALL_RPATH ON C_VISIBILITY_PRESET hidden)
target_include_directories(pgmcast_python PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(pgmcast_python PRIVATE pgmcast_internal Python::Module)
# None of the library's names is exported, so it can share a process with pyzmq's OpenPGM.
target_link_options(pgmcast_python PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map")

if(SKBUILD)
  install(TARGETS pgmcast_python LIBRARY DESTINATION pgmcast)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS pgmcast/*.py pgmcast/*.pyi pgmcast/py.typed)
  foreach(module ${modules})
    get_filename_component(name ${module} NAME)
    file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
