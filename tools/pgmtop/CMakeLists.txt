pgmcast_require(NCURSES ncursesw libncurses-dev)

add_executable(pgmtop congestion.c delivery_times.c details.c journals.c json.c main.c metrics.c parity.c past.c screen.c sheet.c views.c)
target_link_libraries(pgmtop PRIVATE tools_monitor PkgConfig::NCURSES)

pkg_check_modules(SOUP IMPORTED_TARGET libsoup-3.0)
if(NOT SOUP_FOUND)
  message(STATUS "No libsoup 3: pgmtop --http is left out")
  target_sources(pgmtop PRIVATE web_absent.c)
  return()
endif()

find_program(GLIB_COMPILE_RESOURCES glib-compile-resources REQUIRED)
file(GLOB page_files page/*)
add_custom_command(
  OUTPUT page.c
  COMMAND ${GLIB_COMPILE_RESOURCES} --generate-source --target=page.c
          --sourcedir=${CMAKE_CURRENT_SOURCE_DIR}/page
          ${CMAKE_CURRENT_SOURCE_DIR}/page/files.gresource.xml
  DEPENDS ${page_files})

target_sources(pgmtop PRIVATE collector.c web.c ${CMAKE_CURRENT_BINARY_DIR}/page.c)
target_link_libraries(pgmtop PRIVATE PkgConfig::SOUP)
# libsoup 3 speaks in types that came with GLib 2.66.
set_source_files_properties(web.c PROPERTIES COMPILE_OPTIONS
                            "-UGLIB_VERSION_MAX_ALLOWED;-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_66")
