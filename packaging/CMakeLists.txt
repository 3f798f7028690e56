# The manual pages, bash's completion, and what cpack makes of the installed tree.

add_executable(fill-template fill_template.c)
target_link_libraries(fill-template PRIVATE cli)

set(share ${PROJECT_BINARY_DIR}/share)

# add_shared_file(PATH SOURCE COMMAND...): COMMAND turns SOURCE into share/PATH.
function(add_shared_file path source)
    get_filename_component(folder ${path} DIRECTORY)
    file(MAKE_DIRECTORY ${share}/${folder})
    list(GET ARGN 0 program)
    add_custom_command(OUTPUT ${share}/${path} COMMAND ${ARGN} <${source} >${share}/${path}
        DEPENDS ${source} ${program})
    set(shared_files ${shared_files} ${share}/${path} PARENT_SCOPE)
    install(FILES ${share}/${path} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

add_shared_file(man/man1/nccl-orchestrate.1 ${CMAKE_CURRENT_SOURCE_DIR}/nccl-orchestrate.1.in
    fill-template)
add_shared_file(bash-completion/completions/nccl-orchestrate
    ${CMAKE_CURRENT_SOURCE_DIR}/completion.bash fill-template)
find_program(LOWDOWN lowdown)
if(LOWDOWN)
    add_shared_file(man/man5/nccl-orchestrate.ini.5 ${PROJECT_SOURCE_DIR}/docs/cluster-file.md
        ${CMAKE_CURRENT_SOURCE_DIR}/cluster-file-page ${LOWDOWN} ${PROJECT_VERSION})
else()
    message(STATUS "No manual page for the cluster file (it needs lowdown)")
endif()
add_custom_target(manuals ALL DEPENDS ${shared_files})

add_custom_target(findings-page
    COMMAND fill-template <${PROJECT_SOURCE_DIR}/docs/findings.md >findings.md
    COMMAND ${CMAKE_COMMAND} -E copy findings.md ${PROJECT_SOURCE_DIR}/docs)

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Set up GPU hosts over ssh, measure NCCL, and name the host at fault")
set(CPACK_PACKAGE_CONTACT "The nccl-orchestrate project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_FILE_NAME ${PROJECT_NAME}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "It takes hosts that have only sshd and a driver, distributes Open MPI, NCCL and
your files, checks the hosts, and runs collectives across them.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_BINARY_DIR}/shlibdeps.cmake)
file(WRITE ${CPACK_PROJECT_CONFIG_FILE}
    "set(SHLIBDEPS_EXECUTABLE \"${CMAKE_CURRENT_SOURCE_DIR}/controller-shlibdeps\")\n")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, openssh-client")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS iproute2)
# Only the lab needs sshd, and installing it opens the machine to the network.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openssh-server)
include(CPack)
