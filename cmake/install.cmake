# Installs the program, its man page and its completions: under a prefix, or into a wheel.
set(TORCHPICK_BUNDLED_LICENSES "" CACHE FILEPATH "The licences of statically linked libraries")

if(SKBUILD)
  set(bin ${SKBUILD_SCRIPTS_DIR})
  set(share ${SKBUILD_DATA_DIR}/share)
else()
  include(GNUInstallDirs)
  set(bin ${CMAKE_INSTALL_BINDIR})
  set(share ${CMAKE_INSTALL_DATAROOTDIR})
endif()
install(TARGETS torchpick DESTINATION ${bin})
install(FILES LICENSE CHANGELOG.md ${TORCHPICK_BUNDLED_LICENSES} DESTINATION ${share}/doc/torchpick)

# Installs what `ARGN` prints as `path`. It runs at install time, so a build never waits for it.
function(install_output path)
  get_filename_component(name ${path} NAME)
  get_filename_component(folder ${path} DIRECTORY)
  set(output ${CMAKE_BINARY_DIR}/generated/${name})
  list(JOIN ARGN "\" \"" words)
  install(CODE "execute_process(COMMAND \"${words}\" OUTPUT_FILE \"${output}\"
    COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${output} DESTINATION ${share}/${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  install_output(bash-completion/completions/torchpick $<TARGET_FILE:torchpick> completion bash)
  install_output(zsh/site-functions/_torchpick $<TARGET_FILE:torchpick> completion zsh)
  install_output(fish/vendor_completions.d/torchpick.fish $<TARGET_FILE:torchpick> completion fish)
endif()

find_program(SCDOC scdoc)
if(SCDOC)
  install_output(man/man1/torchpick.1
    sh -c "exec '${SCDOC}' < '${PROJECT_SOURCE_DIR}/docs/torchpick.1.scd'")
else()
  message(STATUS "scdoc was not found, so no man page will be installed")
endif()
