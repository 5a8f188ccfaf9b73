pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each file in unit/ is a cmocka program; each in drivers/ is a program that pytest runs.
file(GLOB units CONFIGURE_DEPENDS unit/*.c)
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
foreach(source IN LISTS units drivers)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE records core PkgConfig::CMOCKA)
  if(source IN_LIST units)
    add_test(NAME ${name} COMMAND ${name})
  endif()
endforeach()

file(GLOB parts CONFIGURE_DEPENDS */targets.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()
