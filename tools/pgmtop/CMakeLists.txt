pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(SOUP REQUIRED IMPORTED_TARGET libsoup-3.0)
find_program(GLIB_COMPILE_RESOURCES glib-compile-resources REQUIRED)

file(GLOB page_files page/*)
add_custom_command(
  OUTPUT page.c
  COMMAND ${GLIB_COMPILE_RESOURCES} --generate-source --target=page.c
          --sourcedir=${CMAKE_CURRENT_SOURCE_DIR}/page
          ${CMAKE_CURRENT_SOURCE_DIR}/page/files.gresource.xml
  DEPENDS ${page_files})

add_executable(pgmtop collector.c details.c json.c main.c metrics.c screen.c sheet.c views.c web.c
                      ${CMAKE_CURRENT_BINARY_DIR}/page.c)
target_link_libraries(pgmtop PRIVATE tools_monitor PkgConfig::NCURSES PkgConfig::SOUP)
