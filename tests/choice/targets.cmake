# torchpick with one kernel list made wrong, to show that a wheel's own evidence outranks it.
set(wrong ${CMAKE_CURRENT_BINARY_DIR}/wrong-data)
set(spoil ${CMAKE_CURRENT_LIST_DIR}/spoil_records.py)
file(GLOB tables ${PROJECT_SOURCE_DIR}/data/*.tsv)
add_custom_command(OUTPUT ${wrong}/builds.tsv
  COMMAND Python3::Interpreter -B ${spoil} ${PROJECT_SOURCE_DIR}/data ${wrong}
  DEPENDS ${tables} ${spoil})
add_records(wrong_records ${wrong} ${wrong}/builds.tsv)
add_executable(torchpick_with_wrong_records ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(torchpick_with_wrong_records PRIVATE wrong_records core)
