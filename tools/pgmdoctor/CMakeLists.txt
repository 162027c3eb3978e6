file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(pgmdoctor_checks STATIC ${sources})
target_include_directories(pgmdoctor_checks INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(pgmdoctor_checks PUBLIC tools_monitor PRIVATE PkgConfig::PGMCAST_MNL)

add_executable(pgmdoctor main.c)
target_link_libraries(pgmdoctor PRIVATE pgmdoctor_checks)
